// A library that runs a model's code. Each is opened with its first model, so that scanning the
// registry or inspecting an element does not load it.
#pragma once

#include <format>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/errors.h"
#include "common/handles.h"
#include "core/executor.h"
#include "core/geometry.h"
#include "readers/scores.h"
#include "tensor/stack.h"

namespace cudavision {

enum class Precision : std::uint8_t { kAuto, kFp16, kFp32 };
enum class Provider : std::uint8_t { kCuda, kTensorRt };

struct ModelRequest {
  std::string path;
  // Where the inputs are. Its primary context is current for all of a Runtime's life.
  std::optional<int> cuda_device;
  Precision precision = Precision::kAuto;
  Provider provider = Provider::kCuda;
  GstDebugCategory* log = nullptr;  // for why the model runs as it does
};

// The second input of RT-DETR's own export. It gets the first one's width and height.
inline constexpr const char* kTargetSizesInput = "orig_target_sizes";

// What a file says of itself before it has run.
struct ModelFile {
  std::map<std::string, std::string> metadata;  // with the card, if it has one
  std::optional<Size> input;                    // if it takes no other
  std::optional<int> batch;                     // likewise
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;
};

// Of an input of count x 3 x height x width.
struct BatchShape {
  Size input;
  int count = 1;

  [[nodiscard]] std::size_t floats_each() const {
    return std::size_t{3} * input.width * input.height;
  }
  bool operator==(const BatchShape&) const = default;
};

// Dense floats or halves, where the model runs.
struct OutputTensor {
  std::vector<std::int64_t> shape;
  const void* data;
  bool is_half;
  std::string name;  // if it has one
};

// What a Task reads of a model's outputs.
struct WantedOutputs {
  std::size_t most = 1;
  bool reads_halves = false;
  // If set, only the one that it chooses among those is read.
  std::function<std::size_t(std::span<const OutputForm>)> choose;
};

// A Runtime's memory for batches of one shape.
class Binding : NoCopy {
 public:
  virtual ~Binding() = default;

  [[nodiscard]] virtual InputTensor input() const = 0;
  // Enqueues the model. Its first outputs, at least one, are valid until any Binding runs again.
  virtual std::span<const OutputTensor> run() = 0;
  // After a run of a lasting Binding, makes the later ones a CUDA graph. If it returns false, the
  // Binding is spent.
  virtual bool record_graph() = 0;
};

// One thread makes it, uses it and destroys it, after its Bindings. Its errors are bare causes.
class Runtime : NoCopy {
 public:
  struct Facts {
    ModelFile file;
    Executor executor;                  // without a stream, the model runs on the CPU
    std::vector<std::string> warnings;  // which running may add to
  };

  virtual ~Runtime() = default;

  [[nodiscard]] virtual const Facts& facts() const = 0;
  // Tells that lasting Bindings of all these shapes will follow, before any frame waits for them.
  virtual void prepare(std::span<const BatchShape> /*shapes*/) {}
  // A lasting one will run often, and is worth the time and the memory that make it faster.
  virtual std::unique_ptr<Binding> bind(const BatchShape& shape, const WantedOutputs& wanted,
                                        bool is_lasting) = 0;
  // After a first run has failed: changes to another way to run, if there is one left.
  virtual bool try_another_way() = 0;
};

using LoadModel = Runtime* (*)(const ModelRequest& request);

// Opens the runtime for that kind of file. If there is none, the error says what the file is.
LoadModel find_runtime(const std::string& path);

// Such as "[1, 1000]".
inline std::string shape_as_text(std::span<const std::int64_t> shape) {
  std::string sizes;
  for (const std::int64_t size : shape) {
    sizes += std::format("{}{}", sizes.empty() ? "" : ", ", size);
  }
  return "[" + sizes + "]";
}

// `problem` completes 'The model "a.pt" ...'.
inline ResourceError model_error(const std::string& path, const std::string& problem) {
  return {GST_RESOURCE_ERROR_READ, "The model \"" + path + "\" " + problem};
}

}  // namespace cudavision
