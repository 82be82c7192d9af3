// An image file's stored samples, reduced to what can mark a region. Gamma and colour profiles are
// not applied: a mask holds shares, not light.
#pragma once

#include <algorithm>
#include <cstdint>
#include <format>
#include <string_view>

#include "core/image.h"
#include "readers/user_file.h"
#include "regions/bitmap.h"

namespace cudavision {

struct Picture {
  // Channels that are closer than this are a grey with a tint, or with noise.
  static constexpr int kLeastColor = 32;
  static constexpr int kLeastWhite = 192;

  // Refuses a size over the limit before it allocates.
  Picture(const UserFile& file, std::uint32_t width, std::uint32_t height) {
    if (std::max(width, height) > kMaxDimension) {
      throw file.error(
          std::format("is {0}x{1}, over the limit of {2}x{2}. Scale it down to the video's size.",
                      width, height, kMaxDimension));
    }
    brightness = Bitmap(static_cast<int>(width), static_cast<int>(height));
  }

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

Picture decode_png(const UserFile& file, std::string_view bytes);
Picture decode_jpeg(const UserFile& file, std::string_view bytes);

// The region that an image marks, in any of the ways that editors and labelling tools mark one.
Bitmap read_mask_image(const UserFile& file);

}  // namespace cudavision
