// What the plugin and the libtorch module both know.
#pragma once

#include "infer/runtime.h"

namespace cudavision {

// A module's entry point.
extern "C" Runtime* cudavision_load_model(const ModelRequest& request);

// What torch.save writes, in its old container or its new one.
}  // namespace cudavision
