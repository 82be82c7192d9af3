// The CPU's loops over luma. They work on strips of levels, so that finding the luma and writing
// the pixels vectorise even where the step between them does not.
#pragma once

#include <algorithm>

#include "core/parallel.h"
#include "luma/luma.h"

namespace cudavision::cpu {

inline constexpr int kLumaStripPixels = 1024;

// The pixels of a row from some column on.
template <class View, class PlaneLayout>
class LumaRow {
 public:
  LumaRow(const View& view, int x, int y) : view_(view) {
    for (int index = 0; index < View::kPlanes; ++index) {
      rows_[index] = PlaneLayout::row(view.planes[index], y).from(x * View::kChannels);
    }
  }

  [[nodiscard]] int units(int i) const {
    return view_.weigh([&](int component) { return get(i, component); });
  }
  // Equal to View::rounded, but vectors have no division of integers.
  [[nodiscard]] int level(int i) const {
    constexpr float kUnits = View::kUnitsPerLevel;
    return kUnits == 1 ? units(i) : static_cast<int>((units(i) + (kUnits + 1) / 2) * (1 / kUnits));
  }

  // Writes pixel i, with `source`'s alpha, from new_level(component).
  template <class NewLevel>
  void write(int i, const LumaRow& source, const NewLevel& new_level) const {
    if constexpr (View::kChannels == 4) {
      const std::uint32_t alpha = source.rows_[0].template pixel<4>(i) & 0xFF000000U;
      rows_[0].template set_pixel<4>(i,
                                     alpha | new_level(2) << 16 | new_level(1) << 8 | new_level(0));
      return;
    }
    std::array<int, View::kComponents> levels;
    for (int index = 0; index < std::ssize(levels); ++index) {
      levels[index] = new_level(index);
    }
    for (int index = 0; index < std::ssize(levels); ++index) {
      rows_[index / View::kChannels].set(i * View::kChannels + index % View::kChannels,
                                         levels[index]);
    }
  }

  [[nodiscard]] int get(int i, int component) const {
    if constexpr (View::kChannels == 4) {
      return rows_[0].template pixel<4>(i) >> (8 * component) & 0xFFU;
    }
    return rows_[component / View::kChannels][i * View::kChannels + component % View::kChannels];
  }

 private:
  View view_;
  std::array<Row<typename View::Sample, PlaneLayout::kDense>, View::kPlanes> rows_;
};

template <class Sample>
using LumaStrip = std::array<Sample, kLumaStripPixels>;

// Gives each pixel a new luma, and keeps its colour. change(levels, wanted, count, x, y) sets that
// for a strip.
template <class PlaneLayout, class View, class Change>
void change_luma(const View& in, const View& out, const Change& change) {
  for_each_row(in.height, in.width * View::kComponents, [=](int y) {
    for (int x = 0; x < in.width; x += kLumaStripPixels) {
      const int count = std::min(kLumaStripPixels, in.width - x);
      const LumaRow<View, PlaneLayout> source(in, x, y);
      const LumaRow<View, PlaneLayout> target(out, x, y);
      LumaStrip<typename View::Sample> levels;
      LumaStrip<typename View::Sample> wanted;
      for (int i = 0; i < count; ++i) {
        levels[i] = source.level(i);
      }
      change(levels, wanted, count, x, y);
      for (int i = 0; i < count; ++i) {
        target.write(i, source, [&](int component) {
          return View::kComponents == 1 ? wanted[i]
                                        : shifted(source.get(i, component), wanted[i] - levels[i]);
        });
      }
    }
  });
}

}  // namespace cudavision::cpu
