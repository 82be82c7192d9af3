#include "core/launch.cuh"
#include "rgb/rgb.h"

namespace cudavision::cuda {
namespace {

constexpr int kRgbAcross = 64;
constexpr int kRgbDown = 4;

template <class Sample>
__global__ void __launch_bounds__(kRgbAcross* kRgbDown)
    rgb_kernel(const __grid_constant__ RgbPlan plan) {
  const int x = static_cast<int>(blockIdx.x * kRgbAcross + threadIdx.x);
  const int y = static_cast<int>(blockIdx.y * kRgbDown + threadIdx.y);
  if (x < plan.area.width() && y < plan.area.height()) {
    plan.make_pixel<Sample>(x, y);
  }
}

}  // namespace

void make_rgb(const RgbPlan& plan, CudaStream stream) {
  const dim3 grid(divide_up(plan.area.width(), kRgbAcross),
                  divide_up(plan.area.height(), kRgbDown));
  Launch{"convert a frame to RGB", grid, dim3(kRgbAcross, kRgbDown), {stream}}(
      plan.in.is_deep() ? rgb_kernel<std::uint16_t> : rgb_kernel<std::uint8_t>, plan);
}

}  // namespace cudavision::cuda
