#pragma once

#include <gst/gst.h>

namespace cudavision {

// Of the cudaclassify plugin.
bool register_classify(GstPlugin* plugin);
bool register_detect(GstPlugin* plugin);

// Of the cudavision plugin.
bool register_convolve(GstPlugin* plugin);
bool register_gaussian(GstPlugin* plugin);
bool register_gray(GstPlugin* plugin);
bool register_histeq(GstPlugin* plugin);
bool register_kernel(GstPlugin* plugin);
bool register_mask(GstPlugin* plugin);
bool register_overlay(GstPlugin* plugin);
bool register_remap(GstPlugin* plugin);
bool register_replay(GstPlugin* plugin);
bool register_report(GstPlugin* plugin);
bool register_sobel(GstPlugin* plugin);
bool register_track(GstPlugin* plugin);
bool register_uri_source(GstPlugin* plugin);
bool register_zones(GstPlugin* plugin);
bool register_zoom_ball(GstPlugin* plugin);

}  // namespace cudavision
