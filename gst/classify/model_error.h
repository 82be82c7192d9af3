// Errors about a model file, from the plugin and from the libtorch module.
#pragma once

#include <format>

#include "classify/model.h"
#include "common/errors.h"

namespace cudavision {

// `problem` completes 'The model "a.pt" ...'.
inline ResourceError model_error(const std::string& path, const std::string& problem) {
  return {GST_RESOURCE_ERROR_READ, std::format("The model \"{}\" {}", path, problem)};
}

// What torch.save writes, in its old container or its new one.
inline constexpr const char* kPickleProblem =
    "is a state_dict or other torch.save file, which holds no code to run. Give it to `cudavision "
    "export` as --weights, or load it into its model in Python, and save that with "
    "torch.jit.script(model).save(...).";

}  // namespace cudavision
