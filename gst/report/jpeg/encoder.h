// Turns a buffer of raw video into a JPEG file, on the GPU if the frame is there.
#pragma once

#include <optional>
#include <string>

#include "report/jpeg/on_gpu.h"

namespace cudavision {

class JpegEncoder {
 public:
  // The element logs where the work is done, and warns if the GPU cannot do it.
  explicit JpegEncoder(GstElement* element) : element_(element) {}

  std::string encode(GstBuffer* buffer, GstCaps* caps);

 private:
  std::optional<std::string> try_on_gpu(const MappedFrame& frame, const Appearance& appearance);

  GstElement* element_;
  std::optional<GpuJpegEncoder> gpu_;
  bool has_warned_ = false;
};

}  // namespace cudavision
