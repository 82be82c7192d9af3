// Clamps YUV as its R, G and B would be clamped.
#pragma once

#include "core/color.h"

namespace cudavision {

class Gamut {
 public:
  Gamut() = default;
  Gamut(const Format& format, const Colorimetry& color)
      : rgb_(format, color),
        kr_(static_cast<float>(color.kr)),
        kb_(static_cast<float>(color.kb)),
        kg_(1 - kr_ - kb_) {
    const Levels levels = levels_of(format, color);
    const auto pixels = static_cast<float>(1 << (format.chroma_shift_x + format.chroma_shift_y));
    black_ = static_cast<float>(levels.black);
    span_ = static_cast<float>(levels.white - levels.black);
    neutral_ = static_cast<float>(levels.neutral_chroma);
    max_ = static_cast<float>(levels.max);
    u_per_blue_ = static_cast<float>(levels.chroma_span) / (2 - 2 * kb_) / pixels;
    v_per_red_ = static_cast<float>(levels.chroma_span) / (2 - 2 * kr_) / pixels;
  }

  // One that takes sums, of which a level is `scale` times the sum plus its component's bias, and
  // gives each level plus `raise`. That costs a pixel nothing.
  [[nodiscard]] Gamut for_sums(float scale, const std::array<float, 3>& biases, float raise) const {
    std::array<RgbConverter::Row, 3> rows = rgb_.rows();
    for (auto& [y, u, v, offset] : rows) {
      offset += y * biases[0] + u * biases[1] + v * biases[2];
      y *= scale;
      u *= scale;
      v *= scale;
    }
    Gamut changed = *this;
    changed.rgb_ = RgbConverter(rows);
    changed.black_ += raise;
    changed.neutral_ += raise;
    changed.max_ += raise;
    return changed;
  }

  // The pixels that share a chroma sample. All values are levels, not yet rounded.
  class Block {
   public:
    CUDAVISION_PORTABLE Block(const Gamut& gamut, float u, float v) : gamut_(gamut), u_(u), v_(v) {}

    // Comes once for each pixel. Past the frame's edge, the last pixel stands in.
    CUDAVISION_PORTABLE float clamp_luma(float y) {
      const float red = gamut_.rgb_(0, y, u_, v_);
      const float blue = gamut_.rgb_(2, y, u_, v_);
      const float luma =
          gamut_.kr_ * red + gamut_.kg_ * gamut_.rgb_(1, y, u_, v_) + gamut_.kb_ * blue;
      red_ += red;
      blue_ += blue;
      luma_ += luma;
      return gamut_.black_ + gamut_.span_ * luma;
    }

    [[nodiscard]] CUDAVISION_PORTABLE float u() const {
      return smaller(gamut_.neutral_ + gamut_.u_per_blue_ * (blue_ - luma_), gamut_.max_);
    }
    [[nodiscard]] CUDAVISION_PORTABLE float v() const {
      return smaller(gamut_.neutral_ + gamut_.v_per_red_ * (red_ - luma_), gamut_.max_);
    }

   private:
    const Gamut& gamut_;
    float u_;
    float v_;
    // Adding to a negative zero changes nothing, so the compiler leaves the first additions out.
    float red_ = -0.F;
    float blue_ = -0.F;
    float luma_ = -0.F;
  };

 private:
  RgbConverter rgb_;
  float kr_ = 0;
  float kb_ = 0;
  float kg_ = 0;
  float black_ = 0;
  float span_ = 0;
  float neutral_ = 0;
  float max_ = 0;
  float u_per_blue_ = 0;
  float v_per_red_ = 0;
};

}  // namespace cudavision
