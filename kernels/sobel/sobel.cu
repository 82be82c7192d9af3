// A thread draws a patch of a few pixels by a few rows from a window that it holds in registers.
// The cache serves the overlap between patches.
#include "core/launch.cuh"
#include "core/pixel_run.cuh"
#include "sobel/sobel.h"

namespace cudavision::cuda {
namespace {

constexpr int kBlockWidth = 32;
constexpr int kBlockHeight = 4;
constexpr int kPatchRows = 4;
template <int kChannels>
constexpr int kPatchPixels = kChannels == 1 ? 8 : 4;

template <int kChannels, class Access>
__device__ void draw_patch(const Plane& in, const Plane& out, LumaReader<kChannels> luma,
                           EdgeLevel edge_level, int x, int top, Access access) {
  constexpr int kPixels = kPatchPixels<kChannels>;
  using Run = PixelRun<kChannels, kPixels>;

  // Each row's half of the two separable kernels: -1 0 1 and 1 2 1.
  Run runs[kPatchRows + 2];
  int difference[kPatchRows + 2][kPixels];
  int smooth[kPatchRows + 2][kPixels];
#pragma unroll
  for (int row = 0; row < kPatchRows + 2; ++row) {
    const int y = clamped(top + row - 1, 0, in.height - 1);
    runs[row] = Run::load(in, x, y, access);
    int line[kPixels + 2];
    line[0] = luma(load_pixel<kChannels>(in.row(y), max(x - 1, 0), access));
    line[kPixels + 1] =
        luma(load_pixel<kChannels>(in.row(y), min(x + kPixels, in.width - 1), access));
#pragma unroll
    for (int i = 0; i < kPixels; ++i) {
      line[i + 1] = luma(runs[row].pixel(i));
    }
#pragma unroll
    for (int i = 0; i < kPixels; ++i) {
      difference[row][i] = line[i + 2] - line[i];
      smooth[row][i] = line[i] + 2 * line[i + 1] + line[i + 2];
    }
  }

#pragma unroll
  for (int row = 0; row < kPatchRows; ++row) {
    Run drawn = runs[row + 1];  // for its alpha
#pragma unroll
    for (int i = 0; i < kPixels; ++i) {
      const std::uint32_t level =
          edge_level(difference[row][i] + 2 * difference[row + 1][i] + difference[row + 2][i],
                     smooth[row + 2][i] - smooth[row][i]);
#pragma unroll
      for (int channel = 0; channel < smaller(kChannels, 3); ++channel) {
        drawn.set(i * kChannels + channel, level);
      }
    }
    if (top + row < in.height) {
      drawn.store(out, x, top + row, access);
    }
  }
}

template <int kChannels>
__global__ void __launch_bounds__(kBlockWidth* kBlockHeight)
    sobel_kernel(Plane in, Plane out, LumaReader<kChannels> luma, EdgeLevel edge_level) {
  using Run = PixelRun<kChannels, kPatchPixels<kChannels>>;
  const int x = static_cast<int>(blockIdx.x * kBlockWidth + threadIdx.x) * kPatchPixels<kChannels>;
  const int top = static_cast<int>(blockIdx.y * kBlockHeight + threadIdx.y) * kPatchRows;
  if (x < in.width && top < in.height) {
    with_access(Run::fits(in, x) && Run::fits(out, x),
                [&](auto access) { draw_patch(in, out, luma, edge_level, x, top, access); });
  }
}

}  // namespace

void sobel_luma(const Image& in, const Image& out, const SobelParams& params, CudaStream stream) {
  with_channels<1, 3, 4>(in.plane(0), [&](auto channels) {
    constexpr int kChannels = decltype(channels)::value;
    const dim3 grid(divide_up(in.width(), kBlockWidth * kPatchPixels<kChannels>),
                    divide_up(in.height(), kBlockHeight * kPatchRows));
    Launch{"run the Sobel filter", grid, dim3(kBlockWidth, kBlockHeight), stream}(
        sobel_kernel<kChannels>, in.plane(0), out.plane(0), LumaReader<kChannels>(in.format()),
        EdgeLevel(params, in.color().levels, LumaReader<kChannels>::kUnitsPerLevel));
  });
}

}  // namespace cudavision::cuda
