// The orientations that GStreamer's demuxers and decoders pass over.
#pragma once

#include <gst/video/video.h>

#include <cstdint>
#include <string_view>

namespace cudavision {

// These give what makes the picture upright.
GstVideoOrientationMethod turn_for_exif(int orientation);
// `file` must reach to the end of the list of tracks. Another kind of file has no turn.
GstVideoOrientationMethod turn_in_matroska(std::string_view file, std::uint64_t track_number);

// Tags the stream that leaves a source pad, so that add_finishing's parts turn it.
void ask_for_turn(GstPad* pad, GstVideoOrientationMethod turn);

}  // namespace cudavision
