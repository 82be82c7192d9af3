// The schedule of every kernel in which a pixel needs no neighbours.
#pragma once

#include "core/launch.cuh"
#include "core/pixel_run.cuh"

namespace cudavision::cuda {

// Deals the runs of a plane, or of another view with a width and a height, out to blocks. They go
// in row order, so narrow planes fill blocks too.
template <class Run>
struct Pointwise {
  static constexpr int kThreads = 128;
  static constexpr int kRunsPerThread = 4;

  template <class View>
  static Launch launch(const char* action, const View& view, Queue queue, int frames = 1) {
    const int runs = divide_up(view.width, Run::kPixels) * view.height;
    return {action, dim3(divide_up(runs, kThreads * kRunsPerThread), 1, frames), kThreads, queue};
  }

  // A thread's runs. Making it starts all their loads, and other work can hide the wait.
  class Share {
   public:
    template <class View>
    __device__ explicit Share(const View& in) : height_(in.height) {
      const unsigned runs_per_row = divide_up(in.width, Run::kPixels);
      bool wide = true;
#pragma unroll
      for (int index = 0; index < kRunsPerThread; ++index) {
        const unsigned run = (blockIdx.x * kRunsPerThread + index) * kThreads + threadIdx.x;
        x_[index] = static_cast<int>(run % runs_per_row) * Run::kPixels;
        y_[index] = static_cast<int>(run / runs_per_row);
        wide = wide && Run::fits(in, x_[index]);
      }
      with_access(wide, [&](auto access) {
#pragma unroll
        for (int index = 0; index < kRunsPerThread; ++index) {
          runs_[index] = Run::load(in, x_[index], min(y_[index], height_ - 1), access);
        }
      });
    }

    // Stores change(run, x, y) for each run.
    template <class View, class Change>
    __device__ void transform(const View& out, const Change& change) const {
#pragma unroll
      for (int index = 0; index < kRunsPerThread; ++index) {
        const int x = x_[index];
        const int y = y_[index];
        if (y < height_) {
          const Run changed = change(runs_[index], x, y);
          with_access(Run::fits(out, x), [&](auto access) { changed.store(out, x, y, access); });
        }
      }
    }

   private:
    Run runs_[kRunsPerThread];
    int x_[kRunsPerThread];
    int y_[kRunsPerThread];
    int height_;
  };
};

}  // namespace cudavision::cuda
