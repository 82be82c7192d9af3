// Carries timestamps, flags and metadata from a buffer to the one made from it.
#pragma once

#include "common/caps.h"

namespace cudavision {

// All but what describes the memory of `from`.
void copy_metadata(GstBuffer* from, GstBuffer* to, const VideoShape& shape);

// `buffer`, or a new one that shares its memory if others hold it too. Unlike
// gst_buffer_make_writable it keeps analytics boxes, and lets the memory return to its pool.
MiniRef<GstBuffer> with_writable_metadata(MiniRef<GstBuffer> buffer, const VideoShape& shape);

}  // namespace cudavision
