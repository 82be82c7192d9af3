// A library that runs a model's code. Each lives in a module of its own, which is opened with its
// first model, so that scanning the registry or inspecting an element does not load it.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/errors.h"
#include "common/handles.h"
#include "core/executor.h"

namespace cudavision {

enum class Precision : std::uint8_t { kAuto, kFp16, kFp32 };

struct ModelRequest {
  std::string path;
  // Where the inputs are. Its primary context is current for all of a Runtime's life.
  std::optional<int> cuda_device;
  Precision precision = Precision::kAuto;
  GstDebugCategory* log = nullptr;  // for why the model runs as it does
};

// Dense floats, where the model runs.
struct OutputTensor {
  std::vector<std::int64_t> shape;
  const float* data;
};

// A Runtime's memory for batches of one size.
class Binding : NoCopy {
 public:
  virtual ~Binding() = default;

  [[nodiscard]] virtual float* input() const = 0;
  // Enqueues the model. Its first outputs, at least one, are valid until any Binding runs again.
  virtual std::span<const OutputTensor> run() = 0;
  // After a run, makes the later ones a CUDA graph. If it returns false, the Binding is spent.
  virtual bool record_graph() = 0;
};

// One thread makes it, uses it and destroys it, after its Bindings. Its errors are bare causes.
class Runtime : NoCopy {
 public:
  struct Facts {
    std::string card;   // its JSON, or nothing for a model without one
    Executor executor;  // without a stream, the model runs on the CPU
    std::vector<std::string> warnings;
  };

  virtual ~Runtime() = default;

  [[nodiscard]] virtual const Facts& facts() const = 0;
  // The input is N x 3 x height x width floats.
  virtual std::unique_ptr<Binding> bind(const std::array<std::int64_t, 4>& input_shape,
                                        std::size_t most_outputs) = 0;
  // After a first run has failed: changes to another way to run, if there is one left.
  virtual bool try_another_way() = 0;
};

using LoadModel = Runtime* (*)(const ModelRequest& request);

// Opens the runtime for that kind of file. If there is none, the error says what the file is.
LoadModel find_runtime(const std::string& path);

// `problem` completes 'The model "a.pt" ...'.
inline ResourceError model_error(const std::string& path, const std::string& problem) {
  return {GST_RESOURCE_ERROR_READ, "The model \"" + path + "\" " + problem};
}

}  // namespace cudavision
