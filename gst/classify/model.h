// A loaded classifier. libtorch lives in a module of its own, which is opened with the first model,
// so that scanning the registry or inspecting the element does not load it.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace cudavision {

enum class Precision : std::uint8_t { kAuto, kFp16, kFp32 };

struct ModelRequest {
  std::string path;
  std::optional<int> cuda_device;  // where the inputs are, and the model if libtorch has CUDA
  Precision precision = Precision::kAuto;
};

// What the warm-up found.
struct ModelFacts {
  std::string card;  // its JSON, or nothing for a model without one
  bool is_on_gpu = false;
  bool is_package = false;
  bool uses_graphs = false;
  std::size_t classes = 0;
  int most_batch = 1;
  std::chrono::nanoseconds batch_time{};  // of the largest batch that was tried
};

// One thread makes it, uses it and destroys it.
class Model {
 public:
  Model() = default;
  virtual ~Model() = default;
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  // Before warm_up(), only the card is known.
  [[nodiscard]] virtual const ModelFacts& facts() const = 0;

  virtual void warm_up(int width, int height, int most_batch) = 0;

  // Each input is 3 x height x width floats. The scores are on the host, input after input, and
  // valid until the next call.
  virtual std::span<const float> run(std::span<const float* const> inputs) = 0;
};

// Throws an error that says what the file is instead, if it is not a model that can run.
std::unique_ptr<Model> load_model(const ModelRequest& request);

// The module's entry point.
extern "C" Model* cudavision_load_model(const ModelRequest& request);

}  // namespace cudavision
