// From an image file to the region that it marks.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

#include "regions/picture.h"

namespace cudavision {
namespace {

constexpr std::size_t kMaxFileBytes = 256 << 20;
constexpr std::string_view kPngSignature = "\x89PNG";
constexpr std::string_view kJpegSignature = "\xFF\xD8\xFF";

// Anything darker looks black. A whole picture that is so dark holds class numbers, not shares.
constexpr int kLeastVisible = 32;
// JPEG's ringing lifts black to about this.
constexpr int kRinging = 64;

Picture read_picture(const UserFile& file) {
  const std::string start = file.read_start(kPngSignature.size());
  if (start.starts_with(kPngSignature)) {
    return decode_png(file, file.read(kMaxFileBytes));
  }
  if (start.starts_with(kJpegSignature)) {
    return decode_jpeg(file, file.read(kMaxFileBytes));
  }
  throw file.error(std::format("is {}. Save the mask as a PNG image.",
                               start.empty() ? "empty" : "neither a PNG nor a JPEG image"));
}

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

// As when the layer that holds a mask has been moved, and leaves a transparent margin.
bool shows_black_and_white(const Picture& picture) {
  std::int64_t shown = 0;
  std::int64_t black = 0;
  std::int64_t white = 0;
  for (std::size_t index = 0; index < picture.alpha.values.size(); ++index) {
    const int is_shown = picture.alpha.values[index] > 127 ? 1 : 0;
    shown += is_shown;
    black += picture.brightness.values[index] < kLeastVisible ? is_shown : 0;
    white += picture.brightness.values[index] > 255 - kLeastVisible ? is_shown : 0;
  }
  // The rim of a white shape can be black, so a few black pixels do not count.
  return white > 0 && black > shown / 10 && black + white > shown - shown / 10;
}

// A colour names a class, so a dark one is as much inside as a bright one.
Bitmap from_colors(const UserFile& file, Picture picture) {
  const std::uint8_t least_inside = picture.is_lossy ? kRinging : kLeastVisible;
  Bitmap region = thresholded(std::move(picture.brightness), least_inside);
  if (std::ranges::count(region.values, 0) <= picture.white_pixels) {
    throw file.error(
        "is in colour and has no black or transparent background, so its region is unclear. "
        "Paint the region white and the rest black.");
  }
  return region;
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

// Data sets such as Pascal VOC mark the outlines of their classes with 255, for "ignore".
bool holds_outlined_classes(const Bitmap& gray) {
  enum Tone : std::uint8_t { kBlack, kGrey, kWhite };
  const auto tone = [](int value) { return value == 0 ? kBlack : value == 255 ? kWhite : kGrey; };
  std::array<std::int64_t, 3> pixels{};
  std::array<std::array<std::int64_t, 3>, 3> neighbours{};
  std::int64_t flat = 0;
  bool is_dark = true;
  for (int y = 0; y < gray.height; ++y) {
    const auto row = gray.row(y);
    const auto above = gray.row(std::max(y - 1, 0));
    for (int x = 0; x < gray.width; ++x) {
      const Tone own = tone(row[x]);
      const int left = row[std::max(x - 1, 0)];
      ++pixels[own];
      ++neighbours[own][tone(left)];
      ++neighbours[own][tone(above[x])];
      if (own == kGrey) {
        flat += (x > 0 && row[x] == left) || (y > 0 && row[x] == above[x]) ? 1 : 0;
        is_dark &= row[x] < kLeastVisible;
      }
    }
  }
  // A class fills an area, which noise and antialiasing do not.
  if (pixels[kBlack] == 0 || 10 * flat <= 9 * pixels[kGrey]) {
    return false;
  }
  // Greater numbers could be shares, unless the white is a line between them and the black.
  constexpr int kWidestOutline = 8;
  const auto border = [&](Tone a, Tone b) { return neighbours[a][b] + neighbours[b][a]; };
  return is_dark || (border(kGrey, kWhite) > border(kGrey, kBlack) &&
                     pixels[kWhite] <= kWidestOutline * border(kWhite, kBlack));
}

}  // namespace

Bitmap read_mask_image(const UserFile& file) {
  Picture picture = read_picture(file);
  Bitmap& brightness = picture.brightness;
  if (marks_a_shape(picture.alpha)) {
    if (!shows_black_and_white(picture)) {
      return from_alpha(std::move(picture.alpha));
    }
    std::ranges::transform(brightness.values, picture.alpha.values, brightness.values.begin(),
                           [](int value, int alpha) { return (value * alpha + 127) / 255; });
  }
  if (picture.has_color) {
    return from_colors(file, std::move(picture));
  }
  if (const int most = std::ranges::max(brightness.values);
      most < kLeastVisible || most == picture.unit ||
      (most == 255 && !picture.is_lossy && holds_outlined_classes(brightness))) {
    return thresholded(std::move(brightness), 1);
  }
  if (picture.is_lossy && has_sharp_edges(brightness)) {
    return thresholded(std::move(brightness), 128);
  }
  return std::move(brightness);
}

}  // namespace cudavision
