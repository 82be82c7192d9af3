#include "sobel/sobel.h"

#include <algorithm>
#include <array>

#include "core/parallel.h"
#include "planes/planes.h"

namespace cudavision {
namespace {

constexpr int kStripPixels = 1024;
using LumaLine = std::array<int, kStripPixels + 2>;

// The luma of `count` pixels from (x, y), and of one neighbour on each side.
template <int kChannels>
void read_luma(const Plane& in, LumaReader<kChannels> luma, int x, int y, int count,
               LumaLine& line) {
  const std::uint8_t* row = in.row(clamped(y, 0, in.height - 1));
  const std::uint8_t* first = row + x * kChannels;
  line[0] = luma(row + std::max(x - 1, 0) * kChannels);
  for (int i = 0; i < count; ++i) {
    line[i + 1] = luma(first + i * kChannels);
  }
  line[count + 1] = luma(row + std::min(x + count, in.width - 1) * kChannels);
}

template <int kChannels>
void draw_edges(const LumaLine& above, const LumaLine& middle, const LumaLine& below,
                EdgeLevel edge_level, int count, const std::uint8_t* source,
                std::uint8_t* __restrict target) {
  for (int i = 0; i < count; ++i) {
    const int gradient_x =
        above[i + 2] - above[i] + 2 * (middle[i + 2] - middle[i]) + below[i + 2] - below[i];
    const int gradient_y =
        below[i] - above[i] + 2 * (below[i + 1] - above[i + 1]) + below[i + 2] - above[i + 2];
    const std::uint8_t level = edge_level(gradient_x, gradient_y);
    for (int channel = 0; channel < kChannels; ++channel) {
      target[i * kChannels + channel] = channel < 3 ? level : source[i * kChannels + channel];
    }
  }
}

}  // namespace

void cpu::sobel_luma(const Image& in, const Image& out, const SobelParams& params) {
  const Plane& source = in.plane(0);
  const Plane& target = out.plane(0);
  with_channels<1, 3, 4>(source, [&](auto channels) {
    constexpr int kChannels = decltype(channels)::value;
    const LumaReader<kChannels> luma(in.format());
    const EdgeLevel edge_level(params, in.color().levels, luma.kUnitsPerLevel);
    for_each_band(source.height, source.row_bytes(), [&](int begin, int end) {
      std::array<LumaLine, 3> lines;
      const auto line = [&](int y) -> LumaLine& { return lines[(y + 1) % 3]; };
      for (int x = 0; x < source.width; x += kStripPixels) {
        const int count = std::min(kStripPixels, source.width - x);
        read_luma(source, luma, x, begin - 1, count, line(begin - 1));
        read_luma(source, luma, x, begin, count, line(begin));
        for (int y = begin; y < end; ++y) {
          read_luma(source, luma, x, y + 1, count, line(y + 1));
          draw_edges<kChannels>(line(y - 1), line(y), line(y + 1), edge_level, count,
                                source.row(y) + x * kChannels, target.row(y) + x * kChannels);
        }
      }
    });
  });
}

void sobel(const Image& in, const Image& out, const SobelParams& params, const Executor& executor) {
  executor.stream ? cuda::sobel_luma(in, out, params, *executor.stream)
                  : cpu::sobel_luma(in, out, params);
  for (int index = 1; index < out.plane_count(); ++index) {
    fill_plane(out.plane(index), in.color().levels.neutral_chroma, executor);
  }
}

}  // namespace cudavision
