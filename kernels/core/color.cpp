#include "core/color.h"

namespace cudavision {

RgbConverter::RgbConverter(ColorFamily family, const Colorimetry& color) {
  const Levels& levels = color.levels;
  const double gain = 1.0 / (levels.white - levels.black);
  const double offset = -levels.black * gain;
  const auto row = [](double first, double second, double third, double constant) {
    return Row{static_cast<float>(first), static_cast<float>(second), static_cast<float>(third),
               static_cast<float>(constant)};
  };
  if (family != ColorFamily::kYuv) {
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
