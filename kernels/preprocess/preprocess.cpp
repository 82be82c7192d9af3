#include <algorithm>
#include <array>
#include <vector>

#include "core/parallel.h"
#include "preprocess/plan.h"

namespace cudavision::cpu {
namespace {

constexpr int kStripPixels = 1280;  // even, so that a strip starts with a whole chroma sample
using Strip = std::array<std::array<float, kStripPixels>, 3>;
using ComponentLine = std::array<std::uint16_t, kStripPixels>;

void read_component(const PreprocessPlan::Component& component, int x, int y, int count,
                    ComponentLine& line) {
  const Plane& plane = component.plane;
  with_layout(plane, [&]<class PlaneLayout>(PlaneLayout /*layout*/) {
    constexpr int kStep = PlaneLayout::kChannels;
    const auto first = PlaneLayout::row(plane, y >> plane.shift_y)
                           .from((x >> plane.shift_x) * kStep + component.channel);
    if (plane.shift_x == 0) {
      for (int i = 0; i < count; ++i) {
        line[i] = first[i * kStep];
      }
    } else {
      for (int i = 0; i < divide_up(count, 2); ++i) {
        line[2 * i] = line[2 * i + 1] = first[i * kStep];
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

// The columns' weights serve every row, so they are worked out once.
class ColumnWeights {
 public:
  void reset(const ResizeAxis& axis) {
    windows_.clear();
    weights_.clear();
    for (int x = 0; x < axis.outputs(); ++x) {
      const Window window = axis.window(x);
      const float gain = 1 / window.total_weight();
      windows_.push_back({window.begin, window.end, std::ssize(weights_) - window.begin});
      for (int source = window.begin; source < window.end; ++source) {
        weights_.push_back(gain * window.weight(source));
      }
    }
  }

  // Of the strip's source columns begin..end.
  [[nodiscard]] std::array<float, 3> weigh(int x, const Strip& strip, int begin, int end) const {
    const Placed& window = windows_[x];
    std::array<float, 3> sums{};
    for (int from = std::max(window.begin, begin); from < std::min(window.end, end); ++from) {
      for (int channel = 0; channel < 3; ++channel) {
        sums[channel] += weights_[window.offset + from] * strip[channel][from - begin];
      }
    }
    return sums;
  }

 private:
  struct Placed {
    int begin;
    int end;
    std::ptrdiff_t offset;
  };
  std::vector<Placed> windows_;
  std::vector<float> weights_;
};

void make_row(const PreprocessPlan& plan, const ColumnWeights& columns, int y, float* tensor) {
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
      const std::array<float, 3> sums = columns.weigh(x, strip, begin, end);
      for (int channel = 0; channel < 3; ++channel) {
        output(channel, x) += sums[channel];
      }
    }
  }
  const float gain = 1 / rows.total_weight();
  for (int channel = 0; channel < 3; ++channel) {
    for (int x = 0; x < width; ++x) {
      const bool is_padding = plan.rows.is_padding(y) || plan.columns.is_padding(x);
      output(channel, x) =
          plan.normalized(channel, is_padding ? plan.padding : output(channel, x) * gain);
    }
  }
  for (int x = 0; x < width && plan.is_hdr(); ++x) {
    plan.map_tones(x, y, tensor);
  }
}

}  // namespace

void preprocess(std::span<const PreprocessPlan> plans, float* tensor) {
  thread_local ColumnWeights reused;
  for (const PreprocessPlan& plan : plans) {
    const Plane& in = plan.components[0].plane;
    const int height = plan.rows.outputs();
    reused.reset(plan.columns);
    const int work_per_row = 3 * (plan.columns.outputs() + in.width * divide_up(in.height, height));
    for_each_row(height, work_per_row,
                 [&, &columns = reused](int y) { make_row(plan, columns, y, tensor); });
    tensor += plan.tensor_floats();
  }
}

}  // namespace cudavision::cpu
