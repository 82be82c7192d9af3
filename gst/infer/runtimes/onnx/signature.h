// What an ONNX model takes and gives.
#pragma once

#include "infer/runtimes/input_layout.h"
#include "infer/runtimes/onnx/library.h"

namespace cudavision::ort {

// The second input of a DETR that Hugging Face exports. It is 1 where the input is no padding.
inline constexpr const char* kPixelMaskInput = "pixel_mask";

struct Input {
  std::string name;
  int type = 0;
  std::vector<std::int64_t> shape;  // negative where any size will do
  std::vector<std::string> axis_names;
  InputLayout layout;  // of the pictures

  [[nodiscard]] std::vector<std::int64_t> shape_for(const BatchShape& batch) const;
};

struct Signature {
  // Throws a model_error if the model takes anything that we cannot give.
  Signature(Session* session, const std::string& path);

  std::vector<Input> inputs;  // the pictures first
  std::vector<OutputForm> outputs;
  ModelFile file;
};

std::vector<std::int64_t> dimensions_of(TensorInfo* tensor);

}  // namespace cudavision::ort
