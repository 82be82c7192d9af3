// A mask is drawn in up to three layers: the frame, a fill by the stencil, and patches, which may
// show the means of their cells. These are their parameters and pixel maths, for both back ends.
#pragma once

#include <array>
#include <span>

#include "mask/mask.h"
#include "mask/stencil.h"

namespace cudavision {

struct MaskedPlane {
  Plane in;
  Plane out;
  Stencil stencil;
  std::array<float, 3> color{};  // by channel
  int first_component = 0;       // the planes before it have this many channels
};

enum class Paint : std::uint8_t { kColor, kOriginal, kMeans, kSpline };

// What is painted across one cell of one row: a parabola in t, which runs from 0 to 1.
struct Stroke {
  std::array<float, 3> constant{};  // by channel
  std::array<float, 3> linear{};
  std::array<float, 3> square{};

  [[nodiscard]] CUDAVISION_PORTABLE float at(int channel, float t) const {
    return constant[channel] + t * (linear[channel] + t * square[channel]);
  }
};

// Where a pixel's centre lies within its cell, along an axis of `pixels` in `count` cells. The
// pixel is `ahead` of the given one, which lets a run's pixels share most of the work.
CUDAVISION_PORTABLE float place_in_cell(int pixel, int pixels, int count, int cell, int ahead = 0) {
  const auto start = static_cast<float>((2 * pixel + 1) * count - cell * 2 * pixels);
  return (start + static_cast<float>(ahead) * static_cast<float>(2 * count)) *
         (0.5F / static_cast<float>(pixels));
}

// Each has an entry for each colour channel of each plane.
struct Cell {
  // Whole numbers, so that the order of adding has no effect. They are zero between frames.
  std::array<unsigned long long, 3> sums;  // the type that atomicAdd takes
  std::array<float, 3> means;
};

CUDAVISION_PORTABLE float mean_over(const Box& box, std::uint64_t sum) {
  return static_cast<float>(static_cast<double>(sum) / (box.width() * box.height()));
}

// A box, cut into cells. It is small, as all of them travel with a kernel's launch.
struct Patch {
  std::int16_t left, top, right, bottom;
  std::uint8_t columns, rows;
  Paint paint;
  bool is_solid;  // wholly painted, where others go by the stencil

  [[nodiscard]] CUDAVISION_PORTABLE Box box() const { return {left, top, right, bottom}; }

  [[nodiscard]] CUDAVISION_PORTABLE Box cell(int index) const {
    const auto across = [&](int column) {
      return left + divide_up(column * (right - left), columns);
    };
    const auto down = [&](int row) { return top + divide_up(row * (bottom - top), rows); };
    const int column = index % columns;
    const int row = index / columns;
    return {across(column), down(row), across(column + 1), down(row + 1)};
  }

  // The cell in which a pixel is painted, and the first pixel of a column of cells.
  [[nodiscard]] CUDAVISION_PORTABLE int column_at(int x) const {
    return (2 * (x - left) + half_step()) * columns / (2 * (right - left));
  }
  [[nodiscard]] CUDAVISION_PORTABLE int row_at(int y) const {
    return (2 * (y - top) + half_step()) * rows / (2 * (bottom - top));
  }
  [[nodiscard]] CUDAVISION_PORTABLE int start_of(int column) const {
    return left + divide_up(2 * (right - left) * column - half_step() * columns, 2 * columns);
  }

  [[nodiscard]] CUDAVISION_PORTABLE float place_in_column(int x, int column, int ahead) const {
    return place_in_cell(x - left, right - left, columns, column, ahead);
  }

  // `cells` are the patch's own, and `row` is row_at(y).
  [[nodiscard]] CUDAVISION_PORTABLE Stroke stroke(const MaskedPlane& plane, const Cell* cells,
                                                  int column, int row, int y) const {
    const auto means = [&](int across, int down) {
      const std::array<float, 3>& all = cells[clamped(row + down, 0, rows - 1) * columns +
                                              clamped(column + across, 0, columns - 1)]
                                            .means;
      return std::array{all[plane.first_component], all[smaller(plane.first_component + 1, 2)],
                        all[2]};
    };
    if (paint != Paint::kSpline) {
      return {paint == Paint::kMeans ? means(0, 0) : plane.color};
    }
    const float t = place_in_cell(y - top, bottom - top, rows, row);
    std::array<std::array<float, 3>, 3> sides{};
    for (int across = -1; across <= 1; ++across) {
      const Stroke down = spline(means(across, -1), means(across, 0), means(across, 1));
      sides[across + 1] = {down.at(0, t), down.at(1, t), down.at(2, t)};
    }
    return spline(sides[0], sides[1], sides[2]);
  }

 private:
  // A square goes by a pixel's start, as in cell(), and the spline by its centre.
  [[nodiscard]] CUDAVISION_PORTABLE int half_step() const {
    return paint == Paint::kSpline ? 1 : 0;
  }

  // The quadratic B-spline across the middle one of three cells.
  CUDAVISION_PORTABLE static Stroke spline(const std::array<float, 3>& before,
                                           const std::array<float, 3>& middle,
                                           const std::array<float, 3>& after) {
    Stroke stroke;
    for (int channel = 0; channel < 3; ++channel) {
      stroke.constant[channel] = (before[channel] + middle[channel]) / 2;
      stroke.linear[channel] = middle[channel] - before[channel];
      stroke.square[channel] = (before[channel] + after[channel]) / 2 - middle[channel];
    }
    return stroke;
  }
};

// One for each zone and box, and one for the whole frame.
inline constexpr int kMaxPatches = kMaxMaskBoxes + 1;

// It goes with a list of patches, in the frame's pixels. Where they overlap, the last one shows.
struct MaskPlan {
  std::array<MaskedPlane, kMaxPlanes> planes;
  int plane_count = 0;
  bool fills = false;  // by the stencil, beneath the patches
  int measured = 0;    // this many patches, which come first, need the means of their cells
  int most_cells = 0;
  Cell* cells = nullptr;

  [[nodiscard]] CUDAVISION_PORTABLE Cell* cells_of(int patch) const {
    return patch < measured ? cells + patch * most_cells : nullptr;
  }

  // A chroma sample is hidden if any of its pixels is, so patches that hide grow to whole samples,
  // and those that reveal shrink, perhaps to nothing.
  [[nodiscard]] CUDAVISION_PORTABLE Patch on_plane(Patch patch, const MaskedPlane& plane) const {
    const bool reveals = patch.paint == Paint::kOriginal;
    const auto sample = [](int pixel, int shift, bool rounds_up) {
      return static_cast<std::int16_t>((pixel + (rounds_up ? (1 << shift) - 1 : 0)) >> shift);
    };
    const Plane& frame = planes[0].in;
    patch.left = sample(patch.left, plane.in.shift_x, reveals);
    patch.top = sample(patch.top, plane.in.shift_y, reveals);
    patch.right = sample(patch.right, plane.in.shift_x, !reveals || patch.right == frame.width);
    patch.bottom = sample(patch.bottom, plane.in.shift_y, !reveals || patch.bottom == frame.height);
    return patch;
  }
};

// A fill by a region as it is, for callers whose region changes too often to make a stencil of.
// It takes 8-bit grey and RGB.
struct RegionFill {
  Plane region;  // a byte a pixel
  float hidden_at_zero;
  float hidden_per_level;      // of the region, with 255 for wholly hidden
  std::array<float, 3> color;  // in the order of storage

  [[nodiscard]] CUDAVISION_PORTABLE std::uint32_t filled(int level, int component,
                                                         float region_level) const {
    return covered(static_cast<float>(level), color[component],
                   hidden_at_zero + hidden_per_level * region_level);
  }
};

namespace cpu {
void paint_mask(const MaskPlan& plan, std::span<const Patch> patches);
void fill_region(const Image& in, const Image& out, const RegionFill& fill);
}  // namespace cpu

namespace cuda {
void paint_mask(const MaskPlan& plan, std::span<const Patch> patches, CudaStream stream);
void fill_region(const Image& in, const Image& out, const RegionFill& fill, CudaStream stream);
}  // namespace cuda

}  // namespace cudavision
