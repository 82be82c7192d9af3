// A fill by a region as it is, for callers whose region changes too often to make a stencil of.
#pragma once

#include "core/executor.h"
#include "mask/stencil.h"

namespace cudavision {

// For 8-bit grey and RGB.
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
void fill_region(const Image& in, const Image& out, const RegionFill& fill);
}
namespace cuda {
void fill_region(const Image& in, const Image& out, const RegionFill& fill, CudaStream stream);
}

}  // namespace cudavision
