#pragma once

#include <gst/gst.h>

namespace cudavision {

bool register_gaussian(GstPlugin* plugin);
bool register_gray(GstPlugin* plugin);
bool register_histeq(GstPlugin* plugin);
bool register_mask(GstPlugin* plugin);
bool register_remap(GstPlugin* plugin);
bool register_sobel(GstPlugin* plugin);
bool register_zoom_ball(GstPlugin* plugin);

}  // namespace cudavision
