#include "core/color.h"

#include <cmath>

namespace cudavision {

Levels levels_of(const Format& format, const Colorimetry& color) {
  const int max = (1 << format.depth) - 1;
  const int scale = 1 << (format.depth - 8);
  return color.is_limited_range ? Levels{16 * scale, 235 * scale, 128 * scale, 224 * scale, max}
                                : Levels{0, max, 128 * scale, max, max};
}

std::array<int, 3> components_of(const std::array<double, 3>& rgb, const Format& format,
                                 const Colorimetry& color) {
  const Levels levels = levels_of(format, color);
  const auto nearest = [&](double level) {
    return clamped(static_cast<int>(std::lround(level)), 0, levels.max);
  };
  const auto brightness = [&](double value) {
    return nearest(std::lerp(levels.black, levels.white, value));
  };
  const auto [red, green, blue] = rgb;
  if (format.family == ColorFamily::kRgb) {
    return {brightness(red), brightness(green), brightness(blue)};
  }
  const Colorimetry matrix = format.family == ColorFamily::kYuv ? color : Colorimetry{};
  const double luma = matrix.kr * red + (1 - matrix.kr - matrix.kb) * green + matrix.kb * blue;
  if (format.family == ColorFamily::kGray) {
    return {brightness(luma), brightness(luma), brightness(luma)};
  }
  const auto chroma = [&](double primary, double share) {
    return nearest(levels.neutral_chroma + levels.chroma_span * (primary - luma) / (2 - 2 * share));
  };
  return {brightness(luma), chroma(blue, matrix.kb), chroma(red, matrix.kr)};
}

RgbConverter::RgbConverter(const Format& format, const Colorimetry& color) {
  const Levels levels = levels_of(format, color);
  const double gain = 1.0 / (levels.white - levels.black);
  const double offset = -levels.black * gain;
  const auto row = [](double first, double second, double third, double constant) {
    return Row{static_cast<float>(first), static_cast<float>(second), static_cast<float>(third),
               static_cast<float>(constant)};
  };
  if (format.family != ColorFamily::kYuv) {
    rows_ = {row(gain, 0, 0, offset), row(0, gain, 0, offset), row(0, 0, gain, offset)};
    return;
  }
  const auto yuv_row = [&](double u, double v) {
    return row(gain, u, v, offset - (u + v) * levels.neutral_chroma);
  };
  const double red_per_v = 2 * (1 - color.kr) / levels.chroma_span;
  const double blue_per_u = 2 * (1 - color.kb) / levels.chroma_span;
  const double kg = 1 - color.kr - color.kb;
  rows_ = {yuv_row(0, red_per_v), yuv_row(-blue_per_u * color.kb / kg, -red_per_v * color.kr / kg),
           yuv_row(blue_per_u, 0)};
}

}  // namespace cudavision
