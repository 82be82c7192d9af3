// A loaded classifier. libtorch lives in a module of its own, which is opened with the first model,
// so that scanning the registry or inspecting the element does not load it.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

namespace cudavision {

// On a GPU, loading, make_input() and run() need that GPU's primary context to be current.
class Model {
 public:
  Model() = default;
  virtual ~Model() = default;
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  // The card's JSON, or nothing for a model without one.
  [[nodiscard]] virtual const std::string& card() const = 0;

  // False also where a GPU was asked for but libtorch has no CUDA.
  [[nodiscard]] virtual bool is_on_gpu() const = 0;

  // Allocates the input, 1 x 3 x height x width floats in the memory of the model's device.
  virtual float* make_input(int width, int height) = 0;

  // One score a class, on the host, valid until the next call.
  virtual std::span<const float> run() = 0;
};

// Throws an error that says what the file is instead, if it is not a TorchScript model.
std::unique_ptr<Model> load_model(const std::string& path, std::optional<int> cuda_device);

// What torch.save writes, in its old container or its new one.
inline constexpr const char* kPickleProblem =
    "is a state_dict or other torch.save file, which holds no code to run. Load it into its model "
    "in Python, and save that with torch.jit.script(model).save(...).";

// The module's entry point.
extern "C" Model* cudavision_load_torchscript(const char* path, int cuda_device_or_negative);

}  // namespace cudavision
