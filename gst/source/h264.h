// Reads and amends frames of H.264 without decoding them.
#pragma once

#include <string>
#include <string_view>

namespace cudavision {

// Only after such a frame does nothing refer to an earlier picture. A parser also calls a recovery
// point a key frame. `frame` has start codes, or else four bytes of length before each unit.
bool is_idr_frame(std::string_view frame, bool has_start_codes);

// GStreamer's hardware decoders hold a picture until the next one comes whenever their buffer of
// pictures is full. An encoder such as x264 asks for room only for its references, so it always is.
// This makes a frame with start codes ask for one place more, and returns whether that changed it.
bool ask_for_more_room(std::string& frame);

}  // namespace cudavision
