// The schedule of kernels that work on a list of boxes: the grid's y picks one, and the blocks
// along its x share that box's pixels.
#pragma once

#include "core/geometry.h"
#include "core/launch.cuh"

namespace cudavision::cuda {

inline constexpr int kBoxThreads = 256;

// Gives a thread about `pixels` of the largest box_of(index).
template <class BoxOf>
dim3 grid_for_boxes(int count, const BoxOf& box_of, int pixels = 4) {
  constexpr int kMostBlocks = 32768;
  int blocks = 1;
  for (int index = 0; index < count; ++index) {
    const Box box = box_of(index);
    blocks = larger(blocks, divide_up(box.width() * box.height(), kBoxThreads * pixels));
  }
  return {static_cast<unsigned>(smaller(blocks, kMostBlocks / count)),
          static_cast<unsigned>(count)};
}

// Calls body(x, y) for this thread's share of a box.
template <class Body>
__device__ void for_each_own_pixel(const Box& box, const Body& body) {
  const unsigned width = box.width();
  for (unsigned pixel = blockIdx.x * kBoxThreads + threadIdx.x; pixel < width * box.height();
       pixel += gridDim.x * kBoxThreads) {
    body(box.left + static_cast<int>(pixel % width), box.top + static_cast<int>(pixel / width));
  }
}

// Calls body(index, x, y) for this thread's pixels that no later box covers.
template <class BoxOf, class Body>
__device__ void for_each_topmost_pixel(int count, const BoxOf& box_of, const Body& body) {
  const int index = static_cast<int>(blockIdx.y);
  for_each_own_pixel(box_of(index), [&](int x, int y) {
    for (int later = index + 1; later < count; ++later) {
      if (box_of(later).contains(x, y)) {
        return;
      }
    }
    body(index, x, y);
  });
}

}  // namespace cudavision::cuda
