#include "core/launch.cuh"
#include "jfif/jfif.h"

namespace cudavision::cuda {
namespace {

constexpr int kSquaresAcross = 32;
constexpr int kSquaresDown = kJfifBlock / 2;  // so no block overhangs the last row

template <class Sample>
__global__ void __launch_bounds__(kSquaresAcross* kSquaresDown)
    jfif_kernel(const __grid_constant__ JfifPlan plan) {
  const int column = static_cast<int>(blockIdx.x * kSquaresAcross + threadIdx.x);
  if (column < plan.chroma().width) {
    plan.make_square<Sample>(column, static_cast<int>(blockIdx.y * kSquaresDown + threadIdx.y));
  }
}

}  // namespace

void make_jfif(const JfifPlan& plan, CudaStream stream) {
  const dim3 grid(divide_up(plan.chroma().width, kSquaresAcross),
                  plan.chroma().height / kSquaresDown);
  Launch{"convert a frame for JPEG", grid, dim3(kSquaresAcross, kSquaresDown), {stream}}(
      plan.is_deep() ? jfif_kernel<std::uint16_t> : jfif_kernel<std::uint8_t>, plan);
}

}  // namespace cudavision::cuda
