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
void copy_plane(const Plane& in, const Plane& out, CudaStream stream);
void fill_plane(const Plane& out, int level, CudaStream stream);
}  // namespace cuda

inline void copy_plane(const Plane& in, const Plane& out, const Executor& executor) {
  executor.stream ? cuda::copy_plane(in, out, *executor.stream) : cpu::copy_plane(in, out);
}

inline void fill_plane(const Plane& out, int level, const Executor& executor) {
  executor.stream ? cuda::fill_plane(out, level, *executor.stream) : cpu::fill_plane(out, level);
}

inline void copy_image(const Image& in, const Image& out, const Executor& executor) {
  for (int index = 0; index < in.plane_count(); ++index) {
    copy_plane(in.plane(index), out.plane(index), executor);
  }
}

}  // namespace cudavision
