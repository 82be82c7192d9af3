// Ranges, and conversions between stored components and RGB.
#pragma once

#include <array>

#include "core/format.h"
#include "core/portable.h"

namespace cudavision {

// The sample values that stand for black, white and no colour. Operations read them from here and
// never assume 0 and 255, so range and bit depth are data.
struct Levels {
  int black;
  int white;
  int neutral_chroma;
  int chroma_span;
  int max;

  bool operator==(const Levels&) const = default;
};

// The shares of R, G and B in the luma of RGB, which are BT.601's.
inline constexpr double kLumaRed = 0.299;
inline constexpr double kLumaGreen = 0.587;
inline constexpr double kLumaBlue = 0.114;

struct Colorimetry {
  bool is_limited_range = false;
  double kr = kLumaRed;  // the YUV matrix, as the shares of red and blue in Y
  double kb = kLumaBlue;

  bool operator==(const Colorimetry&) const = default;
};

Levels levels_of(const Format& format, const Colorimetry& color);

// The levels of Y, U and V, or of R, G and B, for a colour whose R, G and B are in 0..1.
std::array<int, 3> components_of(const std::array<double, 3>& rgb, const Format& format,
                                 const Colorimetry& color);

// Maps a format's three components to R, G and B in 0..1.
class RgbConverter {
 public:
  struct Row {
    float first, second, third, offset;
  };

  RgbConverter() = default;
  RgbConverter(const Format& format, const Colorimetry& color);
  explicit RgbConverter(const std::array<Row, 3>& rows) : rows_(rows) {}

  CUDAVISION_PORTABLE float operator()(int channel, float first, float second, float third) const {
    const Row& row = rows_[channel];
    // Pixels that share their chroma share all but the last step.
    return saturated(row.offset + row.second * second + row.third * third + row.first * first);
  }

  [[nodiscard]] const std::array<Row, 3>& rows() const { return rows_; }

 private:
  std::array<Row, 3> rows_{};
};

}  // namespace cudavision
