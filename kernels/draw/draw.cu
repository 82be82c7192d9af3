#include "core/launch.cuh"
#include "draw/canvas.h"
#include "draw/draw.h"

namespace cudavision::cuda {
namespace {

// A block copies its tile, and then redraws the pixels that its shapes touch.
template <class OwnQuad>
__global__ void __launch_bounds__(Canvas::kThreads)
    draw_kernel(const __grid_constant__ Canvas canvas, TiledShapes tiled,
                const std::uint8_t* __restrict__ glyphs) {
  // Shapes are fetched together, or each would wait for memory in turn.
  constexpr unsigned kParts = sizeof(Shape) / sizeof(uint4);
  constexpr unsigned kAtOnce = Canvas::kThreads / kParts;
  __shared__ uint4 fetched[kAtOnce * kParts];

  const unsigned tile = blockIdx.y * gridDim.x + blockIdx.x;
  const unsigned start = __ldg(tiled.starts + tile);
  const unsigned end = __ldg(tiled.starts + tile + 1);
  const auto tile_x = static_cast<int>(blockIdx.x);
  const auto tile_y = static_cast<int>(blockIdx.y);
  canvas.copy(tile_x, tile_y, static_cast<int>(threadIdx.x));
  OwnQuad quad(canvas, tile_x, tile_y, static_cast<int>(threadIdx.x));
  for (unsigned first = start; first < end; first += kAtOnce) {
    const unsigned count = smaller(end - first, kAtOnce);
    if (first != start) {
      __syncthreads();
    }
    if (const unsigned own = threadIdx.x / kParts; own < count) {
      const Shape* shape = tiled.shapes + __ldg(tiled.members + first + own);
      fetched[threadIdx.x] = __ldg(reinterpret_cast<const uint4*>(shape) + threadIdx.x % kParts);
    }
    __syncthreads();  // which also puts the copy before the write
    for (unsigned index = 0; index < count; ++index) {
      quad.paint(reinterpret_cast<const Shape*>(fetched)[index], glyphs);
    }
  }
  quad.write();
}

}  // namespace

void draw(const Image& in, const Image& out, const TiledShapes& tiled, const std::uint8_t* glyphs,
          CudaStream stream) {
  const dim3 grid(divide_up(in.width(), kShapeTileSide), divide_up(in.height(), kShapeTileSide));
  const Launch launch{"draw the overlay", grid, Canvas::kThreads, {stream}};
  with_quad(in.format(),
            [&]<class OwnQuad>() { launch(draw_kernel<OwnQuad>, Canvas(in, out), tiled, glyphs); });
}

}  // namespace cudavision::cuda
