// avidemux passes uncompressed frames on as they are stored, which is not always what their caps
// promise: rows may lack GStreamer's padding, and a palette is missing if the top row comes first.
#pragma once

#include <gst/gst.h>

#include <string_view>

namespace cudavision {

// Mends such frames as they leave a source pad. It does nothing unless `file` starts an AVI.
void mend_raw_avi(GstPad* pad, std::string_view file);

}  // namespace cudavision
