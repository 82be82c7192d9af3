// The schedule of kernels whose blocks each take a rectangle of a plane, so that they can fetch
// once what holds there. A thread's runs lie one below another.
#pragma once

#include "core/geometry.h"
#include "core/pixel_run.cuh"

namespace cudavision::cuda {

inline constexpr int kPanelThreads = 256;

// A View is a plane, or another view with a width and a height.
template <class Run, int kRunCount>
class Panel {
 public:
  static constexpr int kRuns = kRunCount;
  using Runs = Run[kRuns];

  template <class View>
  static int count_in(const View& view) {
    return divide_up(view.width, kWidth) * divide_up(view.height, kHeight);
  }

  template <class View>
  __device__ Panel(const View& view, unsigned index) {
    const unsigned columns = divide_up(view.width, kWidth);
    left_ = static_cast<int>(index % columns) * kWidth;
    top_ = static_cast<int>(index / columns) * kHeight;
  }

  // It may overhang the view, and so may the thread's runs.
  [[nodiscard]] __device__ Box box() const { return {left_, top_, left_ + kWidth, top_ + kHeight}; }
  [[nodiscard]] __device__ int x() const {
    return left_ + static_cast<int>(threadIdx.x % kRunsAcross) * Run::kPixels;
  }
  [[nodiscard]] __device__ int y(int run) const {
    return top_ + static_cast<int>(threadIdx.x / kRunsAcross) + run * kRowStep;
  }

  // For a thread whose x() is in the view. Runs below the view repeat its last row.
  template <class View, class Access>
  __device__ void load(const View& in, Runs& runs, Access access) const {
#pragma unroll
    for (int run = 0; run < kRuns; ++run) {
      runs[run] = Run::load(in, x(), min(y(run), in.height - 1), access);
    }
  }

  template <class View, class Access>
  __device__ void store(const View& out, const Runs& runs, Access access) const {
#pragma unroll
    for (int run = 0; run < kRuns; ++run) {
      if (y(run) < out.height) {
        runs[run].store(out, x(), y(run), access);
      }
    }
  }

  // For any thread. One that is beside the view leaves its runs as they are.
  template <class View>
  __device__ void load(const View& in, Runs& runs) const {
    if (x() < in.width) {
      with_access(Run::fits(in, x()), [&](auto access) { load(in, runs, access); });
    }
  }

  template <class View>
  __device__ void store(const View& out, const Runs& runs) const {
    if (x() < out.width) {
      with_access(Run::fits(out, x()), [&](auto access) { store(out, runs, access); });
    }
  }

 private:
  static constexpr int kRunsAcross = 16;
  static constexpr int kRowStep = kPanelThreads / kRunsAcross;
  static constexpr int kWidth = kRunsAcross * Run::kPixels;
  static constexpr int kHeight = kRowStep * kRuns;

  int left_;
  int top_;
};

}  // namespace cudavision::cuda
