#include "sobel/sobel.h"

#include <algorithm>
#include <array>

#include "luma/luma_cpu.h"
#include "planes/planes.h"

namespace cudavision {
namespace cpu {
namespace {

using LumaLine = std::array<int, kLumaStripPixels + 2>;

// The luma of `count` pixels from (x, y), and of one neighbour on each side.
template <class PlaneLayout, class View>
void read_luma(const View& in, int x, int y, int count, LumaLine& line) {
  const LumaRow<View, PlaneLayout> row(in, x, clamped(y, 0, in.height - 1));
  line[0] = row.units(x > 0 ? -1 : 0);
  for (int i = 0; i < count; ++i) {
    line[i + 1] = row.units(i);
  }
  line[count + 1] = row.units(x + count < in.width ? count : count - 1);
}

template <class PixelRow>
void draw_edges(const LumaLine& above, const LumaLine& middle, const LumaLine& below,
                EdgeLevel edge_level, int count, PixelRow source, PixelRow target) {
  for (int i = 0; i < count; ++i) {
    const int gradient_x =
        above[i + 2] - above[i] + 2 * (middle[i + 2] - middle[i]) + below[i + 2] - below[i];
    const int gradient_y =
        below[i] - above[i] + 2 * (below[i + 1] - above[i + 1]) + below[i + 2] - above[i + 2];
    target.write(i, source, [level = edge_level(gradient_x, gradient_y)](int) { return level; });
  }
}

}  // namespace

void sobel_luma(const Image& in, const Image& out, const SobelParams& params) {
  with_luma(in, [&]<class View, class PlaneLayout>(const View& source, PlaneLayout /*layout*/) {
    using PixelRow = LumaRow<View, PlaneLayout>;
    const View target(out);
    const EdgeLevel edge_level(params, in.levels(), View::kUnitsPerLevel);
    for_each_band(source.height, source.width * View::kComponents, [&](int begin, int end) {
      std::array<LumaLine, 3> lines;
      const auto line = [&](int y) -> LumaLine& { return lines[(y + 1) % 3]; };
      for (int x = 0; x < source.width; x += kLumaStripPixels) {
        const int count = std::min(kLumaStripPixels, source.width - x);
        read_luma<PlaneLayout>(source, x, begin - 1, count, line(begin - 1));
        read_luma<PlaneLayout>(source, x, begin, count, line(begin));
        for (int y = begin; y < end; ++y) {
          read_luma<PlaneLayout>(source, x, y + 1, count, line(y + 1));
          draw_edges(line(y - 1), line(y), line(y + 1), edge_level, count, PixelRow(source, x, y),
                     PixelRow(target, x, y));
        }
      }
    });
  });
}

}  // namespace cpu

void sobel(const Image& in, const Image& out, const SobelParams& params, const Executor& executor) {
  executor.stream ? cuda::sobel_luma(in, out, params, *executor.stream)
                  : cpu::sobel_luma(in, out, params);
  clear_chroma(out, executor);
}

}  // namespace cudavision
