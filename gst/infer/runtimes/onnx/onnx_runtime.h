#pragma once

#include "infer/runtime.h"

namespace cudavision {

Runtime* load_onnx_model(const ModelRequest& request);

}  // namespace cudavision
