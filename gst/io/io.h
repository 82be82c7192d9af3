#pragma once

#include <gst/gst.h>

namespace cudavision {

bool register_overlay(GstPlugin* plugin);
bool register_report(GstPlugin* plugin);
bool register_uri_source(GstPlugin* plugin);

}  // namespace cudavision
