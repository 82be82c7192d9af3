#include <algorithm>

#include "luma/luma_cpu.h"
#include "mask/passes.h"

namespace cudavision::cpu {
namespace {

// Sets each colour channel of the pixels begin..end of row y to new_level(level, x, channel).
template <class PlaneLayout, class NewLevel>
void change_stretch(const MaskedPlane& plane, int y, int begin, int end, NewLevel new_level) {
  constexpr int kChannels = PlaneLayout::kChannels;
  constexpr int kBits = 8 * sizeof(typename PlaneLayout::Sample);
  const auto source = PlaneLayout::row(plane.in, y);
  const auto target = PlaneLayout::row(plane.out, y);
  for (int x = begin; x < end; ++x) {
    const std::uint32_t pixel = source.template pixel<kChannels>(x);
    std::uint32_t changed = pixel & (kChannels == 4 ? 0xFF000000U : 0);
    for (int channel = 0; channel < std::min(kChannels, 3); ++channel) {
      const auto level = static_cast<int>(pixel >> (kBits * channel) & ((1U << kBits) - 1));
      changed |= static_cast<std::uint32_t>(new_level(level, x, channel)) << (kBits * channel);
    }
    target.template set_pixel<kChannels>(x, changed);
  }
}

template <class PlaneLayout>
void paint_stretch(const MaskedPlane& plane, int y, int begin, int end,
                   std::array<float, 3> color) {
  change_stretch<PlaneLayout>(plane, y, begin, end,
                              [=](int, int, int channel) { return nearest_level(color[channel]); });
}

// The squares of those pixels all have this `summary`.
template <class PlaneLayout>
void fill_stretch(const MaskedPlane& plane, int y, int begin, int end, int summary) {
  const auto change = [&](auto new_level) {
    change_stretch<PlaneLayout>(plane, y, begin, end, new_level);
  };
  const std::array<float, 3> color = plane.color;
  if (summary == 0) {
    change([](int level, int, int) { return level; });
  } else if (summary == 255) {
    paint_stretch<PlaneLayout>(plane, y, begin, end, color);
  } else {
    change([=, weights = plane.stencil.weights.row(y)](int level, int x, int channel) {
      return covered(static_cast<float>(level), color[channel], weights[x]);
    });
  }
}

template <class PlaneLayout>
void paint_row(const MaskedPlane& plane, const Patches& patches, int index, int y) {
  const Patch patch = patches.list[index];
  const int width = patch.box().width();
  const auto start_of = [&](int column) {
    return patch.left +
           divide_up(2 * width * column - patches.half_step() * patch.columns, 2 * patch.columns);
  };
  for (int column = 0; column < patch.columns; ++column) {
    const Stroke stroke = patches.stroke(plane, index, column, y);
    const auto paint = [&](auto weight_at) {
      change_stretch<PlaneLayout>(
          plane, y, start_of(column), start_of(column + 1), [=](int level, int x, int channel) {
            const float t = place_in_cell(x - patch.left, width, patch.columns, column);
            return covered(static_cast<float>(level), stroke.at(channel, t), weight_at(x));
          });
    };
    if (patches.paint == Paint::kOriginal) {
      fill_stretch<PlaneLayout>(plane, y, start_of(column), start_of(column + 1), 0);
    } else if (patch.is_solid && patches.paint != Paint::kSpline) {
      paint_stretch<PlaneLayout>(plane, y, start_of(column), start_of(column + 1), stroke.constant);
    } else if (patch.is_solid || plane.stencil.weights.data == nullptr) {
      paint([weight = patch.is_solid ? 255 : plane.stencil.uniform](int) {
        return static_cast<float>(weight);
      });
    } else {
      paint([weights = plane.stencil.weights.row(y)](int x) {
        return static_cast<float>(weights[x]);
      });
    }
  }
}

template <class PlaneLayout>
void sum_cell(const Plane& in, const Box& box, Cell& cell) {
  constexpr int kChannels = PlaneLayout::kChannels;
  for (int y = box.top; y < box.bottom; ++y) {
    const auto row = PlaneLayout::row(in, y);
    std::array<std::uint32_t, 3> sums{};
    for (int x = box.left; x < box.right; ++x) {
      const std::uint32_t pixel = row.template pixel<kChannels>(x);
      for (int channel = 0; channel < std::min(kChannels, 3); ++channel) {
        using Sample = typename PlaneLayout::Sample;
        sums[channel] += static_cast<Sample>(pixel >> (8 * sizeof(Sample) * channel));
      }
    }
    for (int channel = 0; channel < 3; ++channel) {
      cell.sums[channel] += sums[channel];
    }
  }
}

}  // namespace

void fill_by_stencil(const MaskedPlane& plane) {
  with_layout(plane.in, [&]<class PlaneLayout>(PlaneLayout /*layout*/) {
    for_each_row(plane.in.height, plane.in.row_samples() / 2, [=](int y) {
      for (int begin = 0, end = 0; begin < plane.in.width; begin = end) {
        const int summary = plane.stencil.summary_at(begin, y);
        while (end < plane.in.width && plane.stencil.summary_at(end, y) == summary) {
          end += Stencil::kSquare;
        }
        fill_stretch<PlaneLayout>(plane, y, begin, std::min(end, plane.in.width), summary);
      }
    });
  });
}

void measure_cells(const Plane& in, const Patches& patches) {
  with_layout(in, [&]<class PlaneLayout>(PlaneLayout /*layout*/) {
    const Box largest = patches.list.at(patches.count - 1).cell(0);
    for_each_row(
        patches.count * patches.most_cells, largest.width() * largest.height() / 2, [&](int task) {
          const int index = task / patches.most_cells;
          const int cell = task % patches.most_cells;
          if (const Patch& patch = patches.list[index]; cell < patch.columns * patch.rows) {
            sum_cell<PlaneLayout>(in, patch.cell(cell), patches.cell_of(index, cell));
            patches.turn_sums_into_means(index, cell);
          }
        });
  });
}

void paint_patches(const MaskedPlane& plane, const Patches& patches) {
  const auto list = std::span(patches.list).first(patches.count);
  Box all;
  for (const Patch& patch : list) {
    all = hull(all, patch.box());
  }
  with_layout(plane.in, [&]<class PlaneLayout>(PlaneLayout /*layout*/) {
    for_each_row(all.height(), all.width() * plane.in.channels, [&](int row) {
      const int y = all.top + row;
      for (int index = 0; index < patches.count; ++index) {
        if (y >= list[index].top && y < list[index].bottom) {
          paint_row<PlaneLayout>(plane, patches, index, y);
        }
      }
    });
  });
}

void fill_region(const Image& in, const Image& out, const RegionFill& fill) {
  with_luma(in, [&]<class View, class PlaneLayout>(const View& from, PlaneLayout /*layout*/) {
    if constexpr (sizeof(typename View::Sample) == 1) {
      for_each_row(in.height(), 3 * in.width(), [from, to = View(out), fill](int y) {
        const LumaRow<View, PlaneLayout> source(from, 0, y);
        const LumaRow<View, PlaneLayout> target(to, 0, y);
        const auto region = fill.region.samples<std::uint8_t>(y);
        for (int x = 0; x < from.width; ++x) {
          target.write(x, source, [&](int component) {
            return fill.filled(source.get(x, component), component, static_cast<float>(region[x]));
          });
        }
      });
    }
  });
}

}  // namespace cudavision::cpu
