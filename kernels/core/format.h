// The pixel formats, as one table that the kernels and the elements' caps are both made from.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace cudavision {

inline constexpr int kMaxPlanes = 3;

enum class ColorFamily : std::uint8_t { kGray, kYuv, kRgb };

// Where one colour component (Y, U, V or R, G, B) is stored.
struct ComponentPlace {
  int plane = 0;
  int channel = 0;
};

struct Format {
  std::string_view name;  // as GStreamer spells it
  ColorFamily family;
  std::array<int, kMaxPlanes> channels;  // interleaved samples a pixel; 0 for an absent plane
  std::array<ComponentPlace, 3> components;
  int chroma_shift_x = 0;  // log2 of the subsampling of every plane after the first
  int chroma_shift_y = 0;
  int depth = 8;         // above 8, a sample is two bytes, the low one first
  int padding_bits = 0;  // zeros below a sample's level
  // Packed 4:2:2 stores its three planes as one, with two pixels in four bytes. These are the bytes
  // of the first Y, of U and of V.
  std::optional<std::array<int, kMaxPlanes>> packed_offsets;

  [[nodiscard]] constexpr int plane_count() const {
    int count = 0;
    for (const int samples : channels) {
      count += samples > 0 ? 1 : 0;
    }
    return count;
  }
};

inline constexpr auto kFormats = [] {
  using enum ColorFamily;
  using Places = std::array<ComponentPlace, 3>;
  constexpr Places kPlanar{{{0, 0}, {1, 0}, {2, 0}}};
  constexpr Places kSemiPlanar{{{0, 0}, {1, 0}, {1, 1}}};
  constexpr Places kForwards{{{0, 0}, {0, 1}, {0, 2}}};
  constexpr Places kBackwards{{{0, 2}, {0, 1}, {0, 0}}};
  return std::array{
      Format{"NV12", kYuv, {1, 2}, kSemiPlanar, 1, 1},
      Format{"I420", kYuv, {1, 1, 1}, kPlanar, 1, 1},
      Format{"RGBA", kRgb, {4}, kForwards},
      Format{"BGRA", kRgb, {4}, kBackwards},
      Format{"RGBx", kRgb, {4}, kForwards},
      Format{"BGRx", kRgb, {4}, kBackwards},
      Format{"RGB", kRgb, {3}, kForwards},
      Format{"BGR", kRgb, {3}, kBackwards},
      Format{"P010_10LE", kYuv, {1, 2}, kSemiPlanar, 1, 1, 10, 6},
      Format{"I420_10LE", kYuv, {1, 1, 1}, kPlanar, 1, 1, 10},
      Format{"Y444", kYuv, {1, 1, 1}, kPlanar},
      Format{"Y42B", kYuv, {1, 1, 1}, kPlanar, 1, 0},
      Format{"YUY2", kYuv, {1, 1, 1}, kPlanar, 1, 0, 8, 0, {{0, 1, 3}}},
      Format{"UYVY", kYuv, {1, 1, 1}, kPlanar, 1, 0, 8, 0, {{1, 0, 2}}},
      Format{"RGBP", kRgb, {1, 1, 1}, kPlanar},
      Format{"GBR", kRgb, {1, 1, 1}, {{{2, 0}, {0, 0}, {1, 0}}}},
      Format{"GRAY8", kGray, {1}, {}},
      Format{"GRAY16_LE", kGray, {1}, {}, 0, 0, 16},
  };
}();

// Throws std::invalid_argument for a name that is not in the table.
constexpr const Format& format_named(std::string_view name) {
  for (const Format& format : kFormats) {
    if (format.name == name) {
      return format;
    }
  }
  throw std::invalid_argument(std::string(name) + " is not a supported format. Convert it first.");
}

}  // namespace cudavision
