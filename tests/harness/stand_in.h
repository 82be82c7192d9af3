#pragma once

#include <functional>

#include "core/executor.h"

namespace stand_in {

// Queues a kernel's work on a stream. Throws as a launch that fails does.
void launch(cudavision::CudaStream stream, std::function<void()> work);

}  // namespace stand_in
