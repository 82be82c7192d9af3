// What the exports of Ultralytics say of themselves. Older ones leave some of it out.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/geometry.h"
#include "readers/heads.h"

namespace cudavision {

// The extra file in which TorchScript holds as JSON what ONNX holds as Python literals.
inline constexpr const char* kUltralyticsFileName = "config.txt";

struct UltralyticsExport {
  std::string task;  // such as "detect" or "pose"
  Head head = Head::kAuto;
  std::optional<Size> input;
  std::vector<std::string> labels;
  // Suppression in the model is unrolled for this many inputs, and finds nothing in any more.
  std::optional<int> most_batch;
  bool is_before_8_4 = false;  // when RT-DETR gave a score for each class
};

// For another's model, the result is empty.
UltralyticsExport read_ultralytics(std::map<std::string, std::string> metadata,
                                   const std::string& model_path);

}  // namespace cudavision
