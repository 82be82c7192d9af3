#include <algorithm>
#include <array>

#include "core/parallel.h"
#include "preprocess/plan.h"

namespace cudavision::cpu {
namespace {

constexpr int kStripPixels = 1024;  // even, so that a strip starts with a whole chroma sample
using Strip = std::array<std::array<float, kStripPixels>, 3>;
using ComponentLine = std::array<std::uint8_t, kStripPixels>;

void read_component(const Plane& plane, int x, int y, int count, ComponentLine& line) {
  with_channels<1, 2, 3, 4>(plane, [&](auto step) {
    const std::uint8_t* first = plane.row(y >> plane.shift_y) + (x >> plane.shift_x) * step;
    if (plane.shift_x == 0) {
      for (int i = 0; i < count; ++i) {
        line[i] = first[i * step];
      }
    } else {
      for (int i = 0; i < divide_up(count, 2); ++i) {
        line[2 * i] = line[2 * i + 1] = first[i * step];
      }
    }
  });
}

// The RGB of `count` source columns from x, summed down the rows of `window`.
void sum_columns(const PreprocessPlan& plan, const Window& window, int x, int count, Strip& sums) {
  std::array<ComponentLine, 3> lines;
  const RgbConverter to_rgb = plan.to_rgb;
  for (auto& channel : sums) {
    std::fill_n(channel.begin(), count, 0.F);
  }
  for (int y = window.begin; y < window.end; ++y) {
    for (int component = 0; component < 3; ++component) {
      read_component(plan.components[component], x, y, count, lines[component]);
    }
    const float weight = window.weight(y);
    for (int i = 0; i < count; ++i) {
      for (int channel = 0; channel < 3; ++channel) {
        sums[channel][i] += weight * to_rgb(channel, lines[0][i], lines[1][i], lines[2][i]);
      }
    }
  }
}

void make_row(const PreprocessPlan& plan, int y, float* tensor) {
  const int width = plan.columns.outputs();
  // Until the last strip is done, the tensor's row holds the weighted sums.
  const auto output = [&](int channel, int x) -> float& {
    return tensor[plan.tensor_index(channel, x, y)];
  };
  for (int channel = 0; channel < 3; ++channel) {
    std::fill_n(&output(channel, 0), width, 0.F);
  }
  const Window rows = plan.rows.window(y);
  const int source_end = plan.columns.window(width - 1).end;
  for (int begin = plan.columns.window(0).begin / 2 * 2; begin < source_end;
       begin += kStripPixels) {
    const int end = std::min(begin + kStripPixels, source_end);
    Strip strip;
    sum_columns(plan, rows, begin, end - begin, strip);
    for (int x = 0; x < width; ++x) {
      const Window columns = plan.columns.window(x);
      std::array<float, 3> sums{};
      for (int from = std::max(columns.begin, begin); from < std::min(columns.end, end); ++from) {
        const float weight = columns.weight(from);
        for (int channel = 0; channel < 3; ++channel) {
          sums[channel] += weight * strip[channel][from - begin];
        }
      }
      for (int channel = 0; channel < 3; ++channel) {
        output(channel, x) += sums[channel];
      }
    }
  }
  const float rows_weight = rows.total_weight();
  for (int x = 0; x < width; ++x) {
    const float total_weight = rows_weight * plan.columns.window(x).total_weight();
    for (int channel = 0; channel < 3; ++channel) {
      output(channel, x) = plan.normalized(channel, x, y, output(channel, x), total_weight);
    }
  }
}

}  // namespace

void preprocess(const Image& in, float* tensor, const PreprocessParams& params) {
  const PreprocessPlan plan(in, params);
  const int work_per_row = 3 * (params.width + in.width() * divide_up(in.height(), params.height));
  for_each_row(params.height, work_per_row, [&](int y) { make_row(plan, y, tensor); });
}

}  // namespace cudavision::cpu
