#include "core/launch.cuh"
#include "tensor/per_pixel.h"

namespace cudavision::cuda {
namespace {

constexpr int kThreadsAcross = 32;
constexpr int kThreadsDown = 8;

template <class Function>
__global__ void __launch_bounds__(kThreadsAcross* kThreadsDown)
    pixel_kernel(tensor::View in, tensor::View out, Function pixel_for) {
  const tensor::Site site{in, static_cast<int>(blockIdx.z),
                          static_cast<int>(blockIdx.x * kThreadsAcross + threadIdx.x),
                          static_cast<int>(blockIdx.y * kThreadsDown + threadIdx.y)};
  if (site.x < out.width && site.y < out.height) {
    site.write(out, pixel_for(site));
  }
}

}  // namespace

void make_pixels(const tensor::View& in, const tensor::View& out, const tensor::PerPixel& function,
                 CudaStream stream) {
  const Launch launch{
      "filter a tensor",
      dim3(divide_up(out.width, kThreadsAcross), divide_up(out.height, kThreadsDown), out.frames),
      dim3(kThreadsAcross, kThreadsDown),
      {stream}};
  std::visit([&]<class Function>(
                 const Function& chosen) { launch(pixel_kernel<Function>, in, out, chosen); },
             function);
}

}  // namespace cudavision::cuda
