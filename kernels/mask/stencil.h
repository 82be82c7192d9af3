// The parts of a stencil: how much of each sample is hidden, from 0 to 255.
#pragma once

#include "core/image.h"

namespace cudavision {

struct Stencil {
  // A summary has a byte for each square of this side: 0 or 255 if all its weights are, and
  // otherwise kMixed. Most of a frame is then masked without reading any weight.
  static constexpr int kSquare = 16;
  static constexpr int kMixed = 1;

  // Without data, `uniform` holds everywhere.
  Plane weights;
  Plane summary;
  int uniform = 0;

  [[nodiscard]] CUDAVISION_PORTABLE int summary_at(int x, int y) const {
    return summary.data == nullptr ? uniform : summary.row(y / kSquare)[x / kSquare];
  }
  [[nodiscard]] CUDAVISION_PORTABLE int weight_at(int x, int y) const {
    return weights.data == nullptr ? uniform : weights.row(y)[x];
  }
};

// The part of what make_stencil() wrote at `data` that belongs to a plane.
Stencil stencil_of(const std::uint8_t* data, const Image& shape, int plane);

CUDAVISION_PORTABLE std::uint32_t covered(float level, float cover, float weight) {
  // In this form a wholly hidden sample has no effect at all, not even through rounding.
  return nearest_level(larger((level * (255 - weight) + cover * weight) * (1.F / 255), 0.F));
}

}  // namespace cudavision
