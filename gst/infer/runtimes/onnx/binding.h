#pragma once

#include "gpu/driver.h"
#include "infer/runtimes/onnx/signature.h"

namespace cudavision::ort {

// A session, and where it runs.
struct Place {
  std::shared_ptr<Session> session;
  Executor executor;
  int device = 0;
  bool allows_graph = false;  // then nothing else may use the session
  GstDebugCategory* log = nullptr;
};

// Its inputs and outputs stay in that place's memory.
std::unique_ptr<Binding> bind(Place place, const Signature& signature, const BatchShape& shape,
                              const WantedOutputs& wanted);

}  // namespace cudavision::ort
