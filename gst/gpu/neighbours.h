// The GPU that the elements around one have been told to use.
#pragma once

#include <gst/gst.h>

namespace cudavision {

// The `cuda-device-id` of the nearest element upstream that sets it, or else of any other that is
// linked to this one, however indirectly. -1 if none does. GStreamer's own elements count too.
int device_named_near(GstElement* element);

}  // namespace cudavision
