#pragma once

#include "core/geometry.h"

namespace cudavision {

struct ModelInput {
  const float* tensor;  // 3 x height x width
  Size size;
  const void* query = nullptr;  // what its element asks of the Task
};

}  // namespace cudavision
