// An element that stands between a picture file and its decoder. It gathers the file, and refuses
// it from its header if it is too large. It then passes it on, or decodes it if GStreamer cannot.
#pragma once

#include <gst/gst.h>

#include <functional>

#include "source/photo/header.h"

namespace cudavision {

// The bin owns it. It calls on_header() before it passes anything on.
GstElement* add_photo_reader(GstElement* bin, std::function<void(const PhotoHeader&)> on_header);

// Teaches GStreamer the kinds of picture files that it does not recognise.
void recognise_more_photos();

}  // namespace cudavision
