#include "regions/mask_image.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "regions/picture.h"

namespace cudavision {
namespace {

// Anything darker looks black. A whole picture that is so dark holds class numbers, not shares.
constexpr int kLeastVisible = 32;
// JPEG's ringing lifts black to about this.
constexpr int kRinging = 64;

Bitmap thresholded(Bitmap bitmap, std::uint8_t least_inside) {
  for (std::uint8_t& value : bitmap.values) {
    value = value >= least_inside ? 255 : 0;
  }
  return bitmap;
}

// Not so an alpha channel that is opaque, or nearly, or that fades the whole picture alike.
bool marks_a_shape(const Bitmap& alpha) {
  if (alpha.values.empty()) {
    return false;
  }
  const auto [least, most] = std::ranges::minmax(alpha.values);
  return 2 * least <= most;
}

// Labelling tools export their shapes half transparent.
Bitmap from_alpha(Bitmap alpha) {
  const int most = std::max<int>(std::ranges::max(alpha.values), 1);
  for (std::uint8_t& value : alpha.values) {
    value = (value * 255 + most / 2) / most;
  }
  return alpha;
}

// A colour names a class, so a dark one is as much inside as a bright one.
Bitmap from_colors(const UserFile& file, Bitmap brightness, std::uint8_t least_inside) {
  if (std::ranges::min(brightness.values) >= least_inside) {
    throw file.error(
        "is in colour and has no black or transparent background, so its region is unclear. "
        "Paint the region white and the rest black.");
  }
  return thresholded(std::move(brightness), least_inside);
}

// Along a sharp edge there are more steps than mid-tones, even with antialiasing. A soft edge has
// mid-tones alone.
bool has_sharp_edges(const Bitmap& gray) {
  std::int64_t steps = 0;
  std::int64_t mid_tones = 0;
  for (int y = 0; y < gray.height; ++y) {
    const auto row = gray.row(y);
    const auto above = gray.row(std::max(y - 1, 0));
    for (int x = 0; x < gray.width; ++x) {
      steps += std::abs(row[x] - row[std::max(x - 1, 0)]) > kRinging ? 1 : 0;
      steps += std::abs(row[x] - above[x]) > kRinging ? 1 : 0;
      mid_tones += row[x] > kRinging && row[x] < 255 - kRinging ? 1 : 0;
    }
  }
  return steps > mid_tones;
}

}  // namespace

Bitmap read_mask_image(const UserFile& file) {
  Picture picture = read_picture(file);
  Bitmap& brightness = picture.brightness;
  if (marks_a_shape(picture.alpha)) {
    return from_alpha(std::move(picture.alpha));
  }
  if (picture.has_color) {
    return from_colors(file, std::move(brightness), picture.is_lossy ? kRinging : kLeastVisible);
  }
  if (const int most = std::ranges::max(brightness.values);
      most < kLeastVisible || most == picture.unit) {
    return thresholded(std::move(brightness), 1);
  }
  if (picture.is_lossy && has_sharp_edges(brightness)) {
    return thresholded(std::move(brightness), 128);
  }
  return std::move(brightness);
}

}  // namespace cudavision
