// Decoders for the pictures that GStreamer lacks one for, or reads only some kinds of.
#pragma once

#include <gst/gst.h>

#include <cstdint>
#include <functional>
#include <string_view>

namespace cudavision {

struct RgbaPicture {
  const void* pixels;
  std::uint32_t width;
  std::uint32_t height;
  GstClockTime duration = 0;
};

// Returns whether it wants more.
using PictureSink = std::function<bool(const RgbaPicture&)>;

// These take a whole file whose header has been checked. They throw std::runtime_error with the
// cause, as a sentence.
void decode_apng(std::string_view bytes, const PictureSink& sink);
void decode_avif(std::string_view bytes, const PictureSink& sink);
void decode_tiff(std::string_view bytes, const PictureSink& sink);
void decode_webp(std::string_view bytes, const PictureSink& sink);

}  // namespace cudavision
