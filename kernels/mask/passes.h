// A mask is drawn plane by plane, in up to three passes: a fill over the whole plane, the means of
// cells, and patches. These are the passes' parameters and pixel maths, for both back ends.
#pragma once

#include <array>

#include "mask/mask.h"
#include "mask/stencil.h"

namespace cudavision {

struct MaskedPlane {
  Plane in;
  Plane out;
  Stencil stencil;
  std::array<float, 3> color;  // by channel
};

// A box on one plane, cut into cells. It is small, as all of them travel with a kernel's launch.
struct Patch {
  std::int16_t left, top, right, bottom;
  std::uint8_t columns, rows;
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

// Where a pixel's centre lies within its cell, along an axis of `pixels` in `count` cells.
CUDAVISION_PORTABLE float place_in_cell(int pixel, int pixels, int count, int cell) {
  return static_cast<float>((2 * pixel + 1) * count - cell * 2 * pixels) *
         (0.5F / static_cast<float>(pixels));
}

// Sums are whole numbers, so that the order of adding has no effect. They are zero between frames.
struct Cell {
  std::array<unsigned long long, 3> sums;  // by channel; the type that atomicAdd takes
  std::array<float, 3> means;
};

// Where patches overlap, the last one shows.
struct Patches {
  Paint paint = Paint::kColor;
  int count = 0;
  int most_cells = 0;
  Cell* cells = nullptr;
  std::array<Patch, kMaxMaskBoxes> list;

  [[nodiscard]] CUDAVISION_PORTABLE Cell& cell_of(int patch, int cell) const {
    return cells[patch * most_cells + cell];
  }

  CUDAVISION_PORTABLE void turn_sums_into_means(int index, int cell) const {
    auto& [sums, means] = cell_of(index, cell);
    const Box box = list[index].cell(cell);
    for (int channel = 0; channel < 3; ++channel) {
      means[channel] =
          static_cast<float>(static_cast<double>(sums[channel]) / (box.width() * box.height()));
      sums[channel] = 0;
    }
  }

  // A square goes by a pixel's start, as in Patch::cell, and the spline by its centre.
  [[nodiscard]] CUDAVISION_PORTABLE int half_step() const {
    return paint == Paint::kSpline ? 1 : 0;
  }
  [[nodiscard]] CUDAVISION_PORTABLE int cell_along(int pixel, int pixels, int cell_count) const {
    return (2 * pixel + half_step()) * cell_count / (2 * pixels);
  }

  [[nodiscard]] CUDAVISION_PORTABLE Stroke stroke(const MaskedPlane& plane, int index, int column,
                                                  int y) const {
    const Patch& patch = list[index];
    const int row = cell_along(y - patch.top, patch.box().height(), patch.rows);
    const auto means = [&](int right, int down) -> const std::array<float, 3>& {
      return cell_of(index, clamped(row + down, 0, patch.rows - 1) * patch.columns +
                                clamped(column + right, 0, patch.columns - 1))
          .means;
    };
    if (paint != Paint::kSpline) {
      return {paint == Paint::kMeans ? means(0, 0) : plane.color};
    }
    const float t = place_in_cell(y - patch.top, patch.box().height(), patch.rows, row);
    std::array<std::array<float, 3>, 3> across{};
    for (int right = -1; right <= 1; ++right) {
      const Stroke down = spline(means(right, -1), means(right, 0), means(right, 1));
      across[right + 1] = {down.at(0, t), down.at(1, t), down.at(2, t)};
    }
    return spline(across[0], across[1], across[2]);
  }

 private:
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
void fill_by_stencil(const MaskedPlane& plane);
void measure_cells(const Plane& in, const Patches& patches);
void paint_patches(const MaskedPlane& plane, const Patches& patches);
void fill_region(const Image& in, const Image& out, const RegionFill& fill);
}  // namespace cpu

namespace cuda {
void fill_by_stencil(const MaskedPlane& plane, Queue queue);
void measure_cells(const Plane& in, const Patches& patches, CudaStream stream);
void paint_patches(const MaskedPlane& plane, const Patches& patches, CudaStream stream);
void fill_region(const Image& in, const Image& out, const RegionFill& fill, CudaStream stream);
}  // namespace cuda

}  // namespace cudavision
