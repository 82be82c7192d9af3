// Lens correction, and warps by any map. Both read the source as cv2.remap does: what lies outside
// it is opaque black, and `nearest` rounds.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/executor.h"
#include "core/geometry.h"
#include "core/image.h"
#include "gather/gather.h"

namespace cudavision {

enum class LensModel : std::uint8_t { kRadialTangential, kEquidistant };

// From a pixel of the corrected picture to the camera's, as in cv2.initUndistortRectifyMap.
struct Lens {
  LensModel model = LensModel::kRadialTangential;
  std::array<double, 9> ray_from_pixel{};  // the inverse of projection times rectification, by rows
  std::array<double, 8> coefficients{};    // k1 k2 p1 p2 k3 k4 k5 k6, or the equidistant k1 to k4
  Point<double> focal_length{};
  Point<double> principal_point{};
};

// NaN for a ray that points backwards.
Point<double> source_of(const Lens& lens, Point<double> corrected);

// A GPU is faster with a lens or a map that was packed beforehand, which takes the CPU about as
// long as it would need for several frames. Here `map` is in host memory. The bytes serve only
// frames of that format and size with that interpolation. There are none if packing would gain
// nothing.
std::vector<std::byte> pack_lens(const Lens& lens, const Image& shape, Interpolation interpolation);
std::vector<std::byte> pack_map(const Point<float>* map, const Image& shape,
                                Interpolation interpolation);

// `map` is in the executor's memory, and holds the source of every output pixel, row by row with no
// padding. NaN and infinity lie outside. `packed` is null, or those bytes in the GPU's memory, at a
// multiple of 16.
namespace cpu {
void undistort(const Image& in, const Image& out, const Lens& lens, Interpolation interpolation);
void remap(const Image& in, const Image& out, const Point<float>* map, Interpolation interpolation);
}  // namespace cpu

namespace cuda {
void undistort(const Image& in, const Image& out, const Lens& lens, Interpolation interpolation,
               CudaStream stream);
void undistort(const Image& in, const Image& out, const Lens& lens, Interpolation interpolation,
               CudaStream stream, const void* packed);
void remap(const Image& in, const Image& out, const Point<float>* map, Interpolation interpolation,
           CudaStream stream);
void remap(const Image& in, const Image& out, const Point<float>* map, Interpolation interpolation,
           CudaStream stream, const void* packed);
}  // namespace cuda

inline void undistort(const Image& in, const Image& out, const Lens& lens,
                      Interpolation interpolation, const Executor& executor,
                      const void* packed = nullptr) {
  executor.stream ? cuda::undistort(in, out, lens, interpolation, *executor.stream, packed)
                  : cpu::undistort(in, out, lens, interpolation);
}

inline void remap(const Image& in, const Image& out, const Point<float>* map,
                  Interpolation interpolation, const Executor& executor,
                  const void* packed = nullptr) {
  executor.stream ? cuda::remap(in, out, map, interpolation, *executor.stream, packed)
                  : cpu::remap(in, out, map, interpolation);
}

}  // namespace cudavision
