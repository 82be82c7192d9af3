// A thread draws a patch of a few pixels by a few rows from a window that it holds in registers.
// The cache serves the overlap between patches.
#include "luma/luma.cuh"
#include "sobel/sobel.h"

namespace cudavision::cuda {
namespace {

constexpr int kBlockWidth = 32;
constexpr int kBlockHeight = 4;
constexpr int kPatchRows = 4;
template <class View>
using PatchRun = LumaRun<View, View::kComponents == 1 ? 8 : 4>;

template <class View, class Access>
__device__ void draw_patch(const View& in, const View& out, EdgeLevel edge_level, int x, int top,
                           Access access) {
  using Run = PatchRun<View>;
  constexpr int kPixels = Run::kPixels;

  // Each row's half of the two separable kernels: -1 0 1 and 1 2 1.
  Run runs[kPatchRows + 2];
  int difference[kPatchRows + 2][kPixels];
  int smooth[kPatchRows + 2][kPixels];
#pragma unroll
  for (int row = 0; row < kPatchRows + 2; ++row) {
    const int y = clamped(top + row - 1, 0, in.height - 1);
    runs[row] = Run::load(in, x, y, access);
    int line[kPixels + 2];
    line[0] = load_luma(in, max(x - 1, 0), y, access);
    line[kPixels + 1] = load_luma(in, min(x + kPixels, in.width - 1), y, access);
#pragma unroll
    for (int i = 0; i < kPixels; ++i) {
      line[i + 1] = runs[row].units(in, i);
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
      drawn.change(i, [=](int) { return level; });
    }
    if (top + row < in.height) {
      drawn.store(out, x, top + row, access);
    }
  }
}

template <class View>
__global__ void __launch_bounds__(kBlockWidth* kBlockHeight)
    sobel_kernel(View ins, View outs, EdgeLevel edge_level) {
  using Run = PatchRun<View>;
  const Overlap overlap;
  const View in = ins.of_frame(blockIdx.z);
  const View out = outs.of_frame(blockIdx.z);
  const int x = static_cast<int>(blockIdx.x * kBlockWidth + threadIdx.x) * Run::kPixels;
  const int top = static_cast<int>(blockIdx.y * kBlockHeight + threadIdx.y) * kPatchRows;
  if (x < in.width && top < in.height) {
    with_access(Run::fits(in, x) && Run::fits(out, x),
                [&](auto access) { draw_patch(in, out, edge_level, x, top, access); });
  }
}

}  // namespace

void sobel_luma(const Image& in, const Image& out, const SobelParams& params, CudaStream stream) {
  with_luma(in, [&]<class View>(const View& source, auto /*layout*/) {
    const dim3 grid(divide_up(in.width(), kBlockWidth * PatchRun<View>::kPixels),
                    divide_up(in.height(), kBlockHeight * kPatchRows), source.frames());
    Launch{"run the Sobel filter", grid, dim3(kBlockWidth, kBlockHeight), {stream}}(
        sobel_kernel<View>, source, View(out),
        EdgeLevel(params, in.levels(), View::kUnitsPerLevel));
  });
}

}  // namespace cudavision::cuda
