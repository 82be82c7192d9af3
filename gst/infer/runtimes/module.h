// What the plugin and the libtorch module both know.
#pragma once

#include "infer/runtime.h"

namespace cudavision {

// A module's entry point.
extern "C" Runtime* cudavision_load_model(const ModelRequest& request);

// What torch.save writes, in its old container or its new one.
inline constexpr const char* kPickleProblem =
    "is a state_dict or other torch.save file, which holds no code to run. Give it to `cudavision "
    "export` as --weights, or load it into its model in Python, and save that with "
    "torch.jit.script(model).save(...).";

}  // namespace cudavision
