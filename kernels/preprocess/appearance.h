// How a player shows a frame's samples, beyond what its Colorimetry says.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "core/geometry.h"
#include "core/image.h"

namespace cudavision {

enum class Transfer : std::uint8_t { kSdr, kHlg, kPq };

// From HDR to SDR with BT.709's primaries. HDR's reference white becomes white, as in ITU-R
// BT.2408, and what is brighter is rolled off in its own hue.
struct ToneMap {
  using Rgb = std::array<float, 3>;

  Transfer transfer = Transfer::kSdr;
  bool has_wide_gamut = false;  // BT.2020's

  // For HDR only.
  [[nodiscard]] CUDAVISION_PORTABLE Rgb operator()(const Rgb& signal) const {
    constexpr float kKnee = 0.8F;
    constexpr float kDisplayGamma = 2.4F;
    Rgb light = transfer == Transfer::kHlg ? light_of_hlg(signal) : light_of_pq(signal);
    if (has_wide_gamut) {
      light = {1.660491F * light[0] - 0.587641F * light[1] - 0.072850F * light[2],
               -0.124550F * light[0] + 1.132900F * light[1] - 0.008350F * light[2],
               -0.018151F * light[0] - 0.100579F * light[1] + 1.118730F * light[2]};
    }
    const float peak = larger(larger(light[0], light[1]), larger(light[2], kKnee));
    const float excess = peak - kKnee;
    const float gain = (kKnee + (1 - kKnee) * excess / (1 - kKnee + excess)) / peak;
    for (float& channel : light) {
      channel = power(channel * gain, 1 / kDisplayGamma);
    }
    return light;
  }

 private:
  static constexpr float kWhiteNits = 203;

  // 0 for a base below 0.
  CUDAVISION_PORTABLE static float power(float base, float exponent) {
#ifdef __CUDA_ARCH__
    return __powf(larger(base, 0.F), exponent);
#else
    return std::pow(larger(base, 0.F), exponent);
#endif
  }

  // These two are BT.2100's, in units of white. HLG is shown at 1000 nits.
  CUDAVISION_PORTABLE static Rgb light_of_hlg(Rgb color) {
    for (float& channel : color) {
      const float level = saturated(channel);
      channel = level <= 0.5F ? level * level / 3
                              : (expf((level - 0.55991073F) / 0.17883277F) + 0.28466892F) / 12;
    }
    const float luminance = 0.2627F * color[0] + 0.6780F * color[1] + 0.0593F * color[2];
    const float gain = 1000 / kWhiteNits * power(luminance, 0.2F);
    return {gain * color[0], gain * color[1], gain * color[2]};
  }

  CUDAVISION_PORTABLE static Rgb light_of_pq(Rgb color) {
    for (float& channel : color) {
      const float root = power(saturated(channel), 1 / 78.84375F);
      channel = 10000 / kWhiteNits *
                power((root - 0.8359375F) / (18.8515625F - 18.6875F * root), 1 / 0.1593017578F);
    }
    return color;
  }
};

struct Appearance {
  double pixel_aspect = 1;  // a pixel's width over its height
  ToneMap tone_map;

  // In square pixels. Neither side shrinks.
  [[nodiscard]] Size shown(Size stored) const {
    const auto stretched = [](int side, double factor) {
      return static_cast<int>(std::lround(clamped(side * factor, 1.0 * side, 3.0 * kMaxDimension)));
    };
    return {stretched(stored.width, pixel_aspect), stretched(stored.height, 1 / pixel_aspect)};
  }
};

}  // namespace cudavision
