// Gives each plane to its method. Where a gamut needs all planes' sums at once and no one kernel
// has them, they wait in the scratch memory.
#include <limits>

#include "convolve/methods.cuh"
#include "gaussian/kernels.cuh"
#include "planes/planes.h"

namespace cudavision::cuda {
namespace {

struct GamutJob {
  Plane sums[3];
  Plane out[3];
  Gamut gamut;
};

// A thread has one chroma sample and its pixels.
template <class Sample>
__global__ void gamut_kernel(const __grid_constant__ GamutJob job) {
  const auto x = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  const auto y = static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y);
  const Plane& luma = job.out[0];
  const Plane& chroma = job.out[1];
  if (x >= chroma.width || y >= chroma.height) {
    return;
  }
  const auto sum = [&](int component, int column, int row) {
    return __ldg(RealLayout<float, false>::row(job.sums[component], row).address(column));
  };
  Gamut::Block block(job.gamut, sum(1, x, y), sum(2, x, y));
#pragma unroll
  for (int pixel = 0; pixel < 4; ++pixel) {
    if (pixel % 2 <= chroma.shift_x && pixel / 2 <= chroma.shift_y) {
      const int column = min((x << chroma.shift_x) + pixel % 2, luma.width - 1);
      const int row = min((y << chroma.shift_y) + pixel / 2, luma.height - 1);
      luma.samples<Sample>(row).set_nearest(column, block.clamp_luma(sum(0, column, row)));
    }
  }
  job.out[1].samples<Sample>(y).set_nearest(x, block.u());
  job.out[2].samples<Sample>(y).set_nearest(x, block.v());
}

void apply_gamut(const std::array<Plane, kMaxPlanes>& sums, const Image& out, const Gamut& gamut,
                 CudaStream stream) {
  GamutJob job{.gamut = gamut};
  for (int component = 0; const auto [plane, channel] : out.format().components) {
    job.sums[component] = sums.at(plane).only(channel);
    job.out[component++] = out.plane(plane).only(channel);
  }
  const dim3 block(64, 4);
  const dim3 grid(divide_up(out.plane(1).width, static_cast<int>(block.x)),
                  divide_up(out.plane(1).height, static_cast<int>(block.y)));
  Launch{kConvolving, grid, block, {stream}}(
      out.plane(0).sample_bytes() == 2 ? gamut_kernel<std::uint16_t> : gamut_kernel<std::uint8_t>,
      job);
}

std::array<Plane, kMaxPlanes> sums_at(std::uint8_t* scratch, const Image& shape) {
  std::array<Plane, kMaxPlanes> sums{};
  for (int index = 0; index < shape.plane_count(); ++index) {
    Plane& plane = sums.at(index) = shape.plane(index);
    plane.data = scratch;
    plane.sample_step = sizeof(float);
    plane.pitch = plane.row_samples() * plane.sample_step;
    scratch = plane.row(plane.height);
  }
  return sums;
}

void convolve_plane(const Plane& in, const SumTarget& out, const Convolution& convolution,
                    int index, const std::uint8_t* table, Queue queue) {
  const PlaneConvolution& plan = convolution.planes.at(index);
  const GpuPlan& gpu = convolution.on_gpu.at(index);
  const bool has_alpha = in.channels == 4;
  if (gpu.method == GpuMethod::kBlur) {
    has_alpha ? blur_all_but_alpha(in, out.plane, gpu.blur, queue)
              : blur_plane(in, out.plane, gpu.blur, queue);
    return;
  }
  if (gpu.method == GpuMethod::kRegisters) {
    convolve_in_registers(in, out.plane, plan, convolution.border, queue);
    return;
  }
  if (has_alpha) {
    copy_plane(in, out.plane, queue);
  }
  const ChannelJob job{in,
                       convolution.samples,
                       out,
                       convolution.border,
                       plan.weights.width,
                       plan.weights.height,
                       table + gpu.table_offset};
  if (gpu.method == GpuMethod::kTerms) {
    convolve_by_terms(job, static_cast<int>(plan.terms.size()), queue);
  } else if (gpu.method == GpuMethod::kMatrix) {
    convolve_on_matrix_units(job, gpu, queue);
  } else {
    convolve_in_floats(job, queue);
  }
}

}  // namespace

void convolve(const Image& in, const Image& out, const Convolution& convolution,
              const std::uint8_t* table, std::uint8_t* scratch, CudaStream stream) {
  constexpr float kNoLimit = std::numeric_limits<float>::infinity();
  const std::optional<Gamut>& gamut = convolution.gamut;
  if (gamut && convolution.on_gpu.front().method == GpuMethod::kRegisters) {
    convolve_in_registers(in, out, convolution, *gamut, stream);
    return;
  }
  const auto sums = gamut ? sums_at(scratch, in) : std::array<Plane, kMaxPlanes>{};
  for (int index = 0; index < in.plane_count(); ++index) {
    const PlaneConvolution& plan = convolution.planes.at(index);
    const auto bias = static_cast<float>(plan.bias);
    const SumTarget target =
        gamut ? SumTarget{sums.at(index), SampleKind::kFloat, bias, -kNoLimit, kNoLimit}
              : SumTarget{out.plane(index), convolution.samples, bias, plan.low, plan.high};
    convolve_plane(in.plane(index), target, convolution, index, table, {stream, index > 0});
  }
  if (gamut) {
    apply_gamut(sums, out, *gamut, stream);
  }
}

}  // namespace cudavision::cuda
