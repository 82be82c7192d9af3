// 3x3 Sobel edges of the luma, drawn in grey in the input's format. Alpha is kept.
#pragma once

#include <cstdint>

#include "core/executor.h"
#include "core/image.h"

namespace cudavision {

inline constexpr double kMaxSobelScale = 1000;

enum class SobelOutput : std::uint8_t { kMagnitude, kX, kY };

struct SobelParams {
  SobelOutput output = SobelOutput::kMagnitude;  // kX and kY give the absolute gradient
  double scale = 1;
};

// Turns a pixel's two gradients into its output level.
class EdgeLevel {
 public:
  EdgeLevel(const SobelParams& params, const Levels& levels, int luma_units_per_level)
      : gain_x_(params.output == SobelOutput::kY ? 0 : gain(params, luma_units_per_level)),
        gain_y_(params.output == SobelOutput::kX ? 0 : gain(params, luma_units_per_level)),
        black_(static_cast<float>(levels.black)),
        white_(static_cast<float>(levels.white)) {}

  CUDAVISION_PORTABLE std::uint32_t operator()(int gradient_x, int gradient_y) const {
    const float x = gain_x_ * static_cast<float>(gradient_x);
    const float y = gain_y_ * static_cast<float>(gradient_y);
    return nearest_level(smaller(black_ + quick_sqrt(x * x + y * y), white_));
  }

 private:
  static float gain(const SobelParams& params, int luma_units_per_level) {
    return static_cast<float>(params.scale / luma_units_per_level);
  }

  float gain_x_;
  float gain_y_;
  float black_;
  float white_;
};

// These write the planes of the luma only.
namespace cpu {
void sobel_luma(const Image& in, const Image& out, const SobelParams& params);
}
namespace cuda {
void sobel_luma(const Image& in, const Image& out, const SobelParams& params, CudaStream stream);
}

void sobel(const Image& in, const Image& out, const SobelParams& params, const Executor& executor);

}  // namespace cudavision
