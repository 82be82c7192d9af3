// Copies and fills, for the planes and frames that an operation leaves alone or makes constant.
#pragma once

#include "core/executor.h"
#include "core/image.h"

namespace cudavision {

namespace cpu {
void copy_plane(const Plane& in, const Plane& out);
void fill_plane(const Plane& out, int level);
}  // namespace cpu

namespace cuda {
void copy_plane(const Plane& in, const Plane& out, Queue queue);
void fill_plane(const Plane& out, int level, Queue queue);
}  // namespace cuda

// Without a queue, on the CPU.
inline void copy_plane(const Plane& in, const Plane& out, std::optional<Queue> queue) {
  queue ? cuda::copy_plane(in, out, *queue) : cpu::copy_plane(in, out);
}

inline void copy_image(const Image& in, const Image& out, const Executor& executor) {
  for (int index = 0; index < in.stored_count(); ++index) {
    copy_plane(in.stored(index), out.stored(index), executor.for_plane(index));
  }
}

// This follows the work on the luma.
inline void clear_chroma(const Image& out, const Executor& executor) {
  const int level = out.levels().neutral_chroma;
  for (int index = out.luma_plane_count(); index < out.plane_count(); ++index) {
    const std::optional<Queue> queue = executor.for_plane(index);
    queue ? cuda::fill_plane(out.plane(index), level, *queue)
          : cpu::fill_plane(out.plane(index), level);
  }
}

}  // namespace cudavision
