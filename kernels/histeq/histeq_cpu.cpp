#include <algorithm>
#include <atomic>
#include <span>
#include <utility>

#include "core/border.h"
#include "histeq/plan.h"
#include "luma/luma_cpu.h"

namespace cudavision::cpu {
namespace {

// One thread's counts. Neighbours are often equal, and would wait for each other's increment in one
// histogram, so there are several where they are small.
template <class Sample>
class Tally {
 public:
  explicit Tally(int levels) : levels_(levels) {
    for (auto& copy : copies_) {
      std::fill_n(copy.begin(), levels, 0);
    }
  }

  void add(const Sample* levels, int count) {
    int i = 0;
    for (; i + kCopies <= count; i += kCopies) {
      for (int copy = 0; copy < kCopies; ++copy) {
        ++copies_[copy][levels[i + copy]];
      }
    }
    for (; i < count; ++i) {
      ++copies_[0][levels[i]];
    }
  }

  void add_to(const HisteqPlan& plan, int tile) const {
    for (int level = 0; level < levels_; ++level) {
      std::uint32_t count = 0;
      for (const auto& copy : copies_) {
        count += copy[level];
      }
      if (count > 0) {
        std::atomic_ref(plan.count_of(tile, level)) += count;
      }
    }
  }

 private:
  static constexpr int kCopies = sizeof(Sample) == 1 ? 4 : 1;
  std::array<std::array<std::uint32_t, 1 << (8 * sizeof(Sample))>, kCopies> copies_;
  int levels_;
};

template <class PlaneLayout, class View>
void count_box(const View& in, const Box& box, const HisteqPlan& plan, int tile) {
  Tally<typename View::Sample> tally(plan.level_count());
  std::array<typename View::Sample, kLumaStripPixels> levels;
  for (int y = box.top; y < box.bottom; ++y) {
    const LumaRow<View, PlaneLayout> row(in, 0, inside(y, in.height, Border::kReflect101));
    for (int x = box.left; x < box.right; x += kLumaStripPixels) {
      const int count = std::min(kLumaStripPixels, box.right - x);
      const int unmirrored = clamped(in.width - x, 0, count);
      for (int i = 0; i < unmirrored; ++i) {
        levels[i] = row.level(x + i);
      }
      for (int i = unmirrored; i < count; ++i) {
        levels[i] = row.level(inside(x + i, in.width, Border::kReflect101));
      }
      tally.add(levels.data(), count);
    }
  }
  tally.add_to(plan, tile);
}

// It clears the counts.
template <class Sample>
void make_curve(const HisteqPlan& plan, int tile) {
  const std::span counts(plan.counts + tile * plan.level_count(), plan.level_count());
  HistogramSums sums{};
  for (const std::uint32_t count : counts) {
    sums.darkest = sums.total == 0 ? count : sums.darkest;
    sums.total += std::min(count, plan.clip);
  }
  std::uint32_t up_to = 0;
  for (int level = 0; level < plan.level_count(); ++level) {
    up_to += std::min(std::exchange(counts[level], 0), plan.clip);
    plan.set_curve<Sample>(tile, level, up_to, sums);
  }
}

template <class Sample>
void look_up(GlobalCurve<Sample> curve, const LumaStrip<Sample>& levels, LumaStrip<Sample>& wanted,
             int count, int x, int y) {
#pragma GCC unroll 4
  for (int i = 0; i < count; ++i) {
    wanted[i] = curve(levels[i], x + i, y);
  }
}

// In stages, so that all but the lookups vectorise.
template <class Sample>
void look_up(TiledCurves<Sample> curves, const LumaStrip<Sample>& levels, LumaStrip<Sample>& wanted,
             int count, int x, int y) {
  const Footing row = curves.row_of(y);
  LumaStrip<int> indices;
  LumaStrip<float> fractions;
  for (int i = 0; i < count; ++i) {
    const Footing column = curves.column_of(x + i);
    indices[i] = curves.index_of(levels[i], column.index, row.index);
    fractions[i] = column.fraction;
  }
  std::array<LumaStrip<Sample>, 4> corners;
  for (int i = 0; i < count; ++i) {
    const Neighbours around = curves.around(indices[i]);
    corners[0][i] = around.top_left;
    corners[1][i] = around.top_right;
    corners[2][i] = around.bottom_left;
    corners[3][i] = around.bottom_right;
  }
  for (int i = 0; i < count; ++i) {
    wanted[i] = blend<Sample, 1>({corners[0][i], corners[1][i], corners[2][i], corners[3][i]},
                                 fractions[i], row.fraction);
  }
}

}  // namespace

void equalize_luma(const Image& in, const Image& out, const HisteqParams& params,
                   std::uint8_t* scratch) {
  const HisteqPlan plan(in, params, scratch);
  const int tiles = plan.tiles * plan.tiles;
  with_luma(in, [&]<class View, class PlaneLayout>(const View& source, PlaneLayout /*layout*/) {
    using Sample = typename View::Sample;
    // The tiles' rows, one tile after another, are dealt out to the threads.
    const int rows = plan.tile_height;
    for_each_band(tiles * rows, plan.tile_width * View::kComponents, [&](int begin, int end) {
      for (int tile = begin / rows; tile * rows < end; ++tile) {
        Box box = plan.tile(tile);
        box.bottom = box.top + std::min(end - tile * rows, rows);
        box.top += std::max(begin - tile * rows, 0);
        count_box<PlaneLayout>(source, box, plan, tile);
      }
    });
    for_each_row(tiles, 16 * plan.level_count(), [&](int tile) { make_curve<Sample>(plan, tile); });
    const auto apply = [&](const auto& curve) {
      change_luma<PlaneLayout>(source, View(out),
                               [curve](auto&&... strip) { look_up(curve, strip...); });
    };
    plan.is_global ? apply(GlobalCurve<Sample>(plan)) : apply(TiledCurves<Sample>(plan));
  });
}

}  // namespace cudavision::cpu
