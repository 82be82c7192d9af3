// Ranges, luma and the conversion of stored components to RGB.
#pragma once

#include <cstdint>

#include "core/format.h"
#include "core/portable.h"

namespace cudavision {

// The sample values that stand for black, white and no colour. Operations read them from here and
// never assume 0 and 255, so range and bit depth are data.
struct Levels {
  int black = 0;
  int white = 255;
  int neutral_chroma = 128;
  int chroma_span = 255;
};

inline constexpr Levels kFullRange{};
inline constexpr Levels kLimitedRange{.black = 16, .white = 235, .chroma_span = 224};

struct Colorimetry {
  Levels levels;
  double kr = 0.299;  // the YUV matrix, as the shares of red and blue in Y
  double kb = 0.114;
};

// Reads the luma of a pixel of the first plane. For RGB it is in thousandths of a level, which
// keeps 0.299, 0.587 and 0.114 exact in integers.
template <int kChannels>
class LumaReader {
 public:
  static constexpr int kUnitsPerLevel = kChannels == 1 ? 1 : 1000;

  explicit LumaReader(const Format& format)
      : first_(format.components[0].channel == 0 ? kRed : kBlue), third_(kRed + kBlue - first_) {}

  CUDAVISION_PORTABLE int operator()(const std::uint8_t* pixel) const {
    if constexpr (kChannels == 1) {
      return pixel[0];
    } else {
      return first_ * pixel[0] + kGreen * pixel[1] + third_ * pixel[2];
    }
  }

#ifdef __CUDACC__
  // `pixel` holds the samples from its low byte up.
  __device__ int operator()(std::uint32_t pixel) const {
    if constexpr (kChannels == 1) {
      return static_cast<int>(pixel);
    } else {
      const auto first_two = static_cast<std::uint32_t>(first_ + (kGreen << 16));
      return static_cast<int>(
          __dp2a_hi(static_cast<std::uint32_t>(third_), pixel, __dp2a_lo(first_two, pixel, 0U)));
    }
  }
#endif

  template <class Pixel>
  [[nodiscard]] CUDAVISION_PORTABLE int rounded(Pixel pixel) const {
    return static_cast<unsigned>((*this)(pixel) + kUnitsPerLevel / 2) / kUnitsPerLevel;
  }

 private:
  static constexpr int kRed = 299;
  static constexpr int kGreen = 587;
  static constexpr int kBlue = 114;
  int first_;
  int third_;
};

// Maps a format's three components to R, G and B in 0..1.
class RgbConverter {
 public:
  RgbConverter(ColorFamily family, const Colorimetry& color);

  CUDAVISION_PORTABLE float operator()(int channel, float first, float second, float third) const {
    const Row& row = rows_[channel];
    return clamped(row.offset + row.first * first + row.second * second + row.third * third, 0.F,
                   1.F);
  }

 private:
  struct Row {
    float first, second, third, offset;
  };
  std::array<Row, 3> rows_{};
};

}  // namespace cudavision
