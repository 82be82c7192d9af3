// A byte a pixel, in host memory. As a region, 255 is inside and 0 is outside.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "core/geometry.h"

namespace cudavision {

struct Bitmap {
  Bitmap() = default;
  Bitmap(int columns, int rows)
      : width(columns), height(rows), values(static_cast<std::size_t>(columns) * rows) {}

  [[nodiscard]] std::span<std::uint8_t> row(int y) {
    return std::span(values).subspan(static_cast<std::size_t>(y) * width, width);
  }
  [[nodiscard]] std::span<const std::uint8_t> row(int y) const {
    return std::span(values).subspan(static_cast<std::size_t>(y) * width, width);
  }

  int width = 0;
  int height = 0;
  std::vector<std::uint8_t> values;
};

// An axis that grows is interpolated between pixel centres. One that shrinks is averaged by area.
Bitmap scaled(const Bitmap& source, int width, int height);

// The bounds of each set of non-zero pixels that touch at sides or corners, in the order of their
// first pixels.
std::vector<Box> zones_of(const Bitmap& region);

}  // namespace cudavision
