// What a picture file says of itself, read without decoding it.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace cudavision {

struct PhotoHeader {
  std::uint64_t width = 0;  // 0 if it is not known
  std::uint64_t height = 0;
  int orientation = 0;  // as in EXIF, or 0
  bool is_animated = false;
  bool is_opaque = false;               // whatever the decoder takes for alpha
  bool has_tall_chroma_blocks = false;  // as in ffmpeg's JPEG of 4:2:2 and 4:4:4
};

// `type` is the media type. `bytes` may be only the file's start, or damaged.
PhotoHeader read_photo_header(std::string_view type, std::string_view bytes);

struct Chunk {
  std::string_view name;
  std::string_view data;
};

std::vector<Chunk> png_chunks(std::string_view bytes);

struct GifFrame {
  std::string_view bytes;  // all since the frame before
  std::uint64_t centiseconds;
};

std::vector<GifFrame> gif_frames(std::string_view bytes);

}  // namespace cudavision
