#pragma once

#include <cstdint>

#include "core/geometry.h"

namespace cudavision {
namespace driver {
struct Mark;
}

struct ModelInput {
  enum class Place : std::uint8_t { kHost, kPrimaryContext, kOtherContext };

  const float* tensor;  // 3 x height x width
  Size size;
  const void* query = nullptr;  // what its element asks of the Task
  Place place = Place::kHost;
  const driver::Mark* written = nullptr;  // whoever reads the tensor waits for this first
};

}  // namespace cudavision
