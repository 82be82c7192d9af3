// An image file's stored samples, reduced to what can mark a region. Gamma and colour profiles are
// not applied: a mask holds shares, not light.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "readers/user_file.h"
#include "regions/bitmap.h"

namespace cudavision {

struct Picture {
  // Channels that are closer than this are a grey with a tint, or with noise.
  static constexpr int kLeastColor = 32;
  static constexpr int kLeastWhite = 192;

  // Refuses a size over the limit before it allocates.
  Picture(const UserFile& file, std::uint32_t width, std::uint32_t height);

  void set(int x, int y, std::uint8_t red, std::uint8_t green, std::uint8_t blue) {
    const auto [least, most] = std::minmax({red, green, blue});
    brightness.row(y)[x] = most;
    has_color |= most - least >= kLeastColor;
    white_pixels += least >= kLeastWhite ? 1 : 0;
  }

  Bitmap brightness;              // the largest of R, G and B
  Bitmap alpha;                   // empty if the file has none
  int unit = 1;                   // what a stored 1 has become
  std::int64_t white_pixels = 0;  // counted by set()
  bool has_color = false;
  bool is_lossy = false;
};

Picture read_picture(const UserFile& file);

Picture decode_png(const UserFile& file, std::string_view bytes);
Picture decode_jpeg(const UserFile& file, std::string_view bytes);

}  // namespace cudavision
