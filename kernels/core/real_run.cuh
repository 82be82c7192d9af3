// A PixelRun of one channel of floating-point samples.
#pragma once

#include "core/pixel_run.cuh"
#include "core/real_row.h"

namespace cudavision::cuda {

template <class Sample, int kCount>
struct RealRun {
  static constexpr int kSamples = kCount;
  static constexpr int kAlignment = smaller<int>(kCount * sizeof(Sample), 16);

  alignas(kAlignment) Sample samples[kCount];

  __device__ static bool fits(const Plane& plane, int x) {
    return x + kCount <= plane.width && plane.is_aligned(kAlignment) &&
           plane.sample_step == sizeof(Sample);
  }

  template <bool kWide>
  __device__ static RealRun load(const Plane& plane, int x, int y, Wide<kWide> /*access*/) {
    const auto row = RealLayout<Sample, kWide>::row(plane, y);
    if constexpr (kWide) {
      return *reinterpret_cast<const RealRun*>(row.address(x));
    } else {
      RealRun run;
#pragma unroll
      for (int index = 0; index < kCount; ++index) {
        run.samples[index] = *row.address(min(x + index, plane.width - 1));
      }
      return run;
    }
  }

  template <bool kWide>
  __device__ void store(const Plane& plane, int x, int y, Wide<kWide> /*access*/) const {
    const auto row = RealLayout<Sample, kWide>::row(plane, y).from(x);
    if constexpr (kWide) {
      *reinterpret_cast<RealRun*>(row.data) = *this;
    } else {
#pragma unroll
      for (int index = 0; index < kCount; ++index) {
        if (x + index < plane.width) {
          *row.address(index) = samples[index];
        }
      }
    }
  }

  [[nodiscard]] __device__ float as_float(int index) const { return samples[index]; }
  __device__ void set_nearest(int index, float value) { samples[index] = value; }
};

template <class Sample, int kChannels, int kPixels>
using RunOf = std::conditional_t<std::is_integral_v<Sample>, PixelRun<Sample, kChannels, kPixels>,
                                 RealRun<Sample, kPixels>>;

}  // namespace cudavision::cuda
