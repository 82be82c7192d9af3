// Global histogram equalisation of the luma. Colours and alpha are kept.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "core/executor.h"
#include "core/image.h"

namespace cudavision {

inline constexpr int kHistogramBins = 256;

// In the executor's memory, all zero before its first use, and for one stream at a time. Each call
// leaves it ready for the next.
struct HisteqScratch {
  std::array<std::uint32_t, kHistogramBins> counts;
  std::array<std::uint8_t, kHistogramBins> table;
  std::uint32_t finished_blocks;
};

// The index into a cumulative histogram for `level`. Samples below black count as black and those
// above white as white, as they would in the same picture at full range.
CUDAVISION_PORTABLE int cumulative_bin(int level, const Levels& levels) {
  return level >= levels.white ? kHistogramBins - 1 : larger(level, levels.black);
}

// The new value of `level`, which `up_to` of `total` pixels do not exceed; `darkest` pixels have
// the lowest level. The single-precision steps are OpenCV's, so that the results are equal.
CUDAVISION_PORTABLE int equalized(int level, std::uint32_t up_to, std::uint32_t darkest,
                                  std::uint32_t total, const Levels& levels) {
  if (darkest == total) {
    return level;
  }
  const float step =
      static_cast<float>(levels.white - levels.black) / static_cast<float>(total - darkest);
  const auto brighter = static_cast<float>(larger(up_to, darkest) - darkest);
  return levels.black + static_cast<int>(rintf(brighter * step));
}

// Adding the same amount to R, G and B changes the luma by that amount and neither Cb nor Cr.
CUDAVISION_PORTABLE int shifted(int sample, int luma_change) {
  return clamped(sample + luma_change, 0, kHistogramBins - 1);
}

// These write the first plane only.
namespace cpu {
void equalize_luma(const Image& in, const Image& out, HisteqScratch* scratch);
}
namespace cuda {
void equalize_luma(const Image& in, const Image& out, HisteqScratch* scratch, CudaStream stream);
}

void histeq(const Image& in, const Image& out, HisteqScratch* scratch, const Executor& executor);

}  // namespace cudavision
