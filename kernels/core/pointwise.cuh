// The schedule of every kernel in which a pixel needs no neighbours.
#pragma once

#include "core/pixel_run.cuh"

namespace cudavision::cuda {

// Deals a plane's runs out to blocks of kThreads, in row order, so narrow planes fill blocks too.
template <int kChannels, int kThreadsPerBlock>
struct Pointwise {
  static constexpr int kThreads = kThreadsPerBlock;
  static constexpr int kPixels = kChannels == 1 ? 16 : 4;
  static constexpr int kRunsPerThread = 4;
  using Run = PixelRun<kChannels, kPixels>;

  static int blocks(const Plane& plane) {
    return divide_up(divide_up(plane.width, kPixels) * plane.height, kThreads * kRunsPerThread);
  }

  // A thread's runs. Making it starts all their loads, and other work can hide the wait.
  class Share {
   public:
    __device__ explicit Share(const Plane& in) : height_(in.height) {
      const unsigned runs_per_row = divide_up(in.width, kPixels);
      bool wide = true;
#pragma unroll
      for (int index = 0; index < kRunsPerThread; ++index) {
        const unsigned run = (blockIdx.x * kRunsPerThread + index) * kThreads + threadIdx.x;
        x_[index] = static_cast<int>(run % runs_per_row) * kPixels;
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

    // Calls body(run, x, y).
    template <class Body>
    __device__ void for_each(const Body& body) const {
#pragma unroll
      for (int index = 0; index < kRunsPerThread; ++index) {
        if (y_[index] < height_) {
          body(runs_[index], x_[index], y_[index]);
        }
      }
    }

    // Stores change(run) for each run.
    template <class Change>
    __device__ void transform(const Plane& out, const Change& change) const {
      for_each([&](const Run& run, int x, int y) {
        const Run changed = change(run);
        with_access(Run::fits(out, x), [&](auto access) { changed.store(out, x, y, access); });
      });
    }

   private:
    Run runs_[kRunsPerThread];
    int x_[kRunsPerThread];
    int y_[kRunsPerThread];
    int height_;
  };
};

}  // namespace cudavision::cuda
