// avidemux passes uncompressed frames on as they are stored, which is not always what their caps
// promise: rows may lack GStreamer's padding, and a palette is missing if the top row comes first.
#pragma once

#include <gst/gst.h>

#include <string_view>

namespace cudavision {

// A track in a format such as NV12, which GStreamer has but avidemux does not know.
bool is_unknown_raw_avi(const GstCaps* caps);

// Mends such frames as they leave a source pad. It does nothing unless `file` starts an AVI.
void mend_raw_avi(GstPad* pad, std::string_view file);

}  // namespace cudavision
