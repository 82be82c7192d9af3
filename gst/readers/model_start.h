// What a model file's first bytes tell, without the wait for a runtime.
#pragma once

#include <string>

namespace cudavision {

inline constexpr const char* kPickleProblem =
    "is a state_dict or other torch.save file, which holds no code to run. Give it to `cudavision "
    "export` as --weights, or load it into its model in Python, and save that with "
    "torch.jit.script(model).save(...).";

struct ModelStart {
  bool is_onnx;
  const char* problem;  // null, or what completes 'The model "a.pt" ...'
};

ModelStart read_model_start(const std::string& path);

}  // namespace cudavision
