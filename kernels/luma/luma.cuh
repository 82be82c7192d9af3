// Runs of pixels with their luma.
#pragma once

#include "core/pointwise.cuh"
#include "luma/luma.h"

namespace cudavision::cuda {

// In units, from a pixel of interleaved RGB as load_pixel gives it.
template <class View>
__device__ int weigh_interleaved(const View& view, std::uint32_t pixel) {
  const auto first_two = static_cast<std::uint32_t>(view.weights[0] + (view.weights[1] << 16));
  return static_cast<int>(__dp2a_hi(static_cast<std::uint32_t>(view.weights[2]), pixel,
                                    __dp2a_lo(first_two, pixel, 0U)));
}

// In units.
template <class View, class Access>
__device__ int load_luma(const View& view, int x, int y, Access access) {
  const auto load = [&](int plane) {
    return load_pixel<typename View::Sample, View::kChannels>(view.planes[plane], x, y, access);
  };
  if constexpr (View::kChannels == 1) {
    return view.weigh([&](int plane) { return static_cast<int>(load(plane)); });
  } else {
    return weigh_interleaved(view, load(0));
  }
}

// A PixelRun of each of a LumaView's planes.
template <class View, int kPixelCount = kVectorPixels<typename View::Sample, View::kChannels>>
struct LumaRun {
  static constexpr int kPixels = kPixelCount;
  using Run = PixelRun<typename View::Sample, View::kChannels, kPixels>;

  Run runs[View::kPlanes];

  __device__ static bool fits(const View& view, int x) {
    bool all = true;
#pragma unroll
    for (int plane = 0; plane < View::kPlanes; ++plane) {
      all = all && Run::fits(view.planes[plane], x);
    }
    return all;
  }

  template <class Access>
  __device__ static LumaRun load(const View& view, int x, int y, Access access) {
    LumaRun loaded;
#pragma unroll
    for (int plane = 0; plane < View::kPlanes; ++plane) {
      loaded.runs[plane] = Run::load(view.planes[plane], x, y, access);
    }
    return loaded;
  }

  template <class Access>
  __device__ void store(const View& view, int x, int y, Access access) const {
#pragma unroll
    for (int plane = 0; plane < View::kPlanes; ++plane) {
      runs[plane].store(view.planes[plane], x, y, access);
    }
  }

  [[nodiscard]] __device__ int units(const View& view, int i) const {
    if constexpr (View::kChannels == 1) {
      return view.weigh([&](int plane) { return static_cast<int>(runs[plane].sample(i)); });
    } else {
      return weigh_interleaved(view, runs[0].pixel(i));
    }
  }

  [[nodiscard]] __device__ int level(const View& view, int i) const {
    return View::rounded(units(view, i));
  }

  // Replaces each component of pixel i, but not its alpha, by change(level).
  template <class Change>
  __device__ void change(int i, const Change& change) {
#pragma unroll
    for (int component = 0; component < View::kComponents; ++component) {
      Run& run = runs[component / View::kChannels];
      const int index = i * View::kChannels + component % View::kChannels;
      run.set(index, change(static_cast<int>(run.sample(index))));
    }
  }
};

}  // namespace cudavision::cuda
