// The pixel formats, as one table that the kernels and the elements' caps are both made from.
#pragma once

#include <array>
#include <cstdint>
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

  [[nodiscard]] constexpr int plane_count() const {
    int count = 0;
    for (const int samples : channels) {
      count += samples > 0 ? 1 : 0;
    }
    return count;
  }
};

inline constexpr std::array kFormats{
    Format{"NV12", ColorFamily::kYuv, {1, 2, 0}, {{{0, 0}, {1, 0}, {1, 1}}}, 1, 1},
    Format{"I420", ColorFamily::kYuv, {1, 1, 1}, {{{0, 0}, {1, 0}, {2, 0}}}, 1, 1},
    Format{"RGBA", ColorFamily::kRgb, {4, 0, 0}, {{{0, 0}, {0, 1}, {0, 2}}}},
    Format{"BGRA", ColorFamily::kRgb, {4, 0, 0}, {{{0, 2}, {0, 1}, {0, 0}}}},
    Format{"RGBx", ColorFamily::kRgb, {4, 0, 0}, {{{0, 0}, {0, 1}, {0, 2}}}},
    Format{"BGRx", ColorFamily::kRgb, {4, 0, 0}, {{{0, 2}, {0, 1}, {0, 0}}}},
    Format{"RGB", ColorFamily::kRgb, {3, 0, 0}, {{{0, 0}, {0, 1}, {0, 2}}}},
    Format{"BGR", ColorFamily::kRgb, {3, 0, 0}, {{{0, 2}, {0, 1}, {0, 0}}}},
    Format{"GRAY8", ColorFamily::kGray, {1, 0, 0}, {{{0, 0}, {0, 0}, {0, 0}}}},
};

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
