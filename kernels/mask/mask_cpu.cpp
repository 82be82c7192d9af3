#include <algorithm>

#include "luma/luma_cpu.h"
#include "mask/passes.h"
#include "planes/planes.h"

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
void paint_row(const MaskedPlane& plane, Patch patch, const Cell* cells, int y) {
  const int row = patch.row_at(y);
  for (int column = 0; column < patch.columns; ++column) {
    const int begin = patch.start_of(column);
    const int end = patch.start_of(column + 1);
    const Stroke stroke = patch.stroke(plane, cells, column, row, y);
    const auto paint = [&](auto weight_at) {
      change_stretch<PlaneLayout>(plane, y, begin, end, [=](int level, int x, int channel) {
        const float t = patch.place_in_column(begin, column, x - begin);
        return covered(static_cast<float>(level), stroke.at(channel, t), weight_at(x));
      });
    };
    if (patch.paint == Paint::kOriginal) {
      fill_stretch<PlaneLayout>(plane, y, begin, end, 0);
    } else if (patch.is_solid && patch.paint != Paint::kSpline) {
      paint_stretch<PlaneLayout>(plane, y, begin, end, stroke.constant);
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
void measure_cell(const MaskedPlane& plane, const Box& box, Cell& cell) {
  constexpr int kChannels = PlaneLayout::kChannels;
  std::array<std::uint64_t, 3> totals{};
  for (int y = box.top; y < box.bottom; ++y) {
    const auto row = PlaneLayout::row(plane.in, y);
    std::array<std::uint32_t, 3> sums{};
    for (int x = box.left; x < box.right; ++x) {
      const std::uint32_t pixel = row.template pixel<kChannels>(x);
      for (int channel = 0; channel < std::min(kChannels, 3); ++channel) {
        using Sample = typename PlaneLayout::Sample;
        sums[channel] += static_cast<Sample>(pixel >> (8 * sizeof(Sample) * channel));
      }
    }
    for (int channel = 0; channel < 3; ++channel) {
      totals[channel] += sums[channel];
    }
  }
  for (int channel = 0; channel < std::min(kChannels, 3); ++channel) {
    cell.means[plane.first_component + channel] = mean_over(box, totals[channel]);
  }
}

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

void measure_cells(const MaskPlan& plan, const MaskedPlane& plane, std::span<const Patch> patches) {
  with_layout(plane.in, [&]<class PlaneLayout>(PlaneLayout /*layout*/) {
    const Box largest = patches[plan.measured - 1].cell(0);
    for_each_row(plan.measured * plan.most_cells, largest.width() * largest.height() / 2,
                 [&](int task) {
                   const int index = task / plan.most_cells;
                   const int cell = task % plan.most_cells;
                   if (const Patch& patch = patches[index]; cell < patch.columns * patch.rows) {
                     measure_cell<PlaneLayout>(plane, patch.cell(cell), plan.cells_of(index)[cell]);
                   }
                 });
  });
}

void paint_patches(const MaskPlan& plan, const MaskedPlane& plane, std::span<const Patch> patches) {
  Box all;
  for (const Patch& patch : patches) {
    all = hull(all, patch.box());
  }
  if (all.is_empty()) {
    return;
  }
  with_layout(plane.in, [&]<class PlaneLayout>(PlaneLayout /*layout*/) {
    for_each_row(all.height(), all.width() * plane.in.channels, [&](int row) {
      const int y = all.top + row;
      for (int index = 0; index < std::ssize(patches); ++index) {
        if (const Patch& patch = patches[index];
            y >= patch.top && y < patch.bottom && patch.left < patch.right) {
          paint_row<PlaneLayout>(plane, patch, plan.cells_of(index), y);
        }
      }
    });
  });
}

}  // namespace

void paint_mask(const MaskPlan& plan, std::span<const Patch> patches) {
  std::array<Patch, kMaxPatches> room{};
  const auto on_plane = std::span(room).first(patches.size());
  for (const MaskedPlane& plane : std::span(plan.planes).first(plan.plane_count)) {
    std::ranges::transform(patches, on_plane.begin(),
                           [&](const Patch& patch) { return plan.on_plane(patch, plane); });
    plan.fills ? fill_by_stencil(plane) : copy_plane(plane.in, plane.out);
    if (plan.measured > 0) {
      measure_cells(plan, plane, on_plane);
    }
    paint_patches(plan, plane, on_plane);
  }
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
