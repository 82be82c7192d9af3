// Caps: the same picture on both pads, with each pad's memory chosen on its own.
#pragma once

#include <gst/video/video.h>

#include "common/handles.h"
#include "core/image.h"
#include "preprocess/appearance.h"

namespace cudavision {

// Sizes are not limited here: a frame that is too large gets an error that says so, where caps
// could only fail to negotiate.
MiniRef<GstCaps> supported_caps(bool with_cuda);

// What the other pad can have while this one has `caps`.
MiniRef<GstCaps> in_any_memory(GstCaps* caps, bool with_cuda);

MiniRef<GstCaps> cuda_first(GstCaps* caps);

// Of `possible`: CUDA memory if `downstream` names it, system memory if nothing else is possible,
// and otherwise the memory of `input`.
MiniRef<GstCaps> choose_output(GstCaps* input, GstCaps* possible, GstCaps* downstream);

// What fixed caps say about each frame.
struct VideoShape {
  explicit VideoShape(GstCaps* caps);

  GstVideoInfo info;
  Image image;  // without memory
  Appearance appearance;
  bool is_cuda;
};

}  // namespace cudavision
