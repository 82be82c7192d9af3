// What can be drawn, and how much of a pixel it covers. The sums are in integers, so that the CPU
// and the GPU give the same bytes.
#pragma once

#include <array>
#include <cstdint>

#include "core/geometry.h"

namespace cudavision {

// The whole-number function x * per_x + y * per_y + offset, of a pixel.
struct Ramp {
  static constexpr int kBits = 15;  // after the point

  int per_x;
  int per_y;
  int offset;

  CUDAVISION_PORTABLE int operator()(int x, int y) const { return x * per_x + y * per_y + offset; }
};

struct alignas(16) Shape {
  static constexpr int kOpaque = 255;
  static constexpr int kFineBits = 6;  // of a stroke's length and radius, after the point

  enum class Kind : std::uint8_t {
    kBox,
    kBand,    // the pixels at which neither ramp is negative
    kStroke,  // with round ends; the ramps measure from its start, along it and across it
    kText,
  };

  Box bounds;                          // it covers nothing outside
  std::array<std::uint16_t, 4> color;  // the levels of Y, U and V or of R, G and B, and alpha's
  Kind kind;
  std::uint8_t opacity;  // of a band
  std::array<Ramp, 2> ramps;
  int length;
  int radius;

  // From 0 to kOpaque. A text's first ramp leads from a pixel to its place in `glyphs`.
  template <Kind kKind>
  [[nodiscard]] CUDAVISION_PORTABLE int cover_within(int x, int y,
                                                     const std::uint8_t* glyphs) const {
    if constexpr (kKind == Kind::kBox) {
      return kOpaque;
    } else if constexpr (kKind == Kind::kBand) {
      return (ramps[0](x, y) | ramps[1](x, y)) >= 0 ? opacity : 0;
    } else if constexpr (kKind == Kind::kText) {
      return glyphs[ramps[0](x, y)];
    } else {
      constexpr int kFar = 32767;  // two squares of it fit an int
      const int along = ramps[0](x, y) >> (Ramp::kBits - kFineBits);
      const int past_end = clamped(larger(-along, along - length), 0, kFar);
      const int across = clamped(ramps[1](x, y) >> (Ramp::kBits - kFineBits), -kFar, kFar);
      const auto distance =
          static_cast<int>(sqrtf(static_cast<float>(past_end * past_end + across * across)));
      return clamped((radius - distance) * (256 >> kFineBits) + 128, 0, kOpaque);
    }
  }

  // Calls body.operator()<kind>().
  template <class Body>
  CUDAVISION_PORTABLE void with_kind(const Body& body) const {
    switch (kind) {
      case Kind::kBox:
        return body.template operator()<Kind::kBox>();
      case Kind::kBand:
        return body.template operator()<Kind::kBand>();
      case Kind::kStroke:
        return body.template operator()<Kind::kStroke>();
      case Kind::kText:
        return body.template operator()<Kind::kText>();
    }
  }

  // The cover of a chroma sample, from those of its pixels: `first` is the top left one's, and
  // `sum` that of all 2^bits. A box takes whole samples, or a thin outline would pale and brighten
  // as it moves.
  [[nodiscard]] CUDAVISION_PORTABLE int shared_cover(int first, int sum, int bits) const {
    return kind == Kind::kBox ? first : sum >> bits;
  }

  // The part of `bounds` within those rows, narrowed to the columns that it can cover there.
  [[nodiscard]] Box bounds_in_rows(int top, int bottom) const;
};

CUDAVISION_PORTABLE unsigned blended(unsigned under, unsigned over, unsigned cover) {
  return (under * (Shape::kOpaque - cover) + over * cover + Shape::kOpaque / 2) / Shape::kOpaque;
}

}  // namespace cudavision
