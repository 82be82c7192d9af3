// A model file's code, whichever kind of file it came from.
#pragma once

#include <ATen/core/Tensor.h>

#include "infer/runtimes/input_layout.h"
#include "infer/runtimes/module.h"

namespace cudavision {

struct NamedTensor {
  at::Tensor tensor;
  std::string name;  // its key, if it came in a dict
};

struct InputForm {
  at::ScalarType type;
  at::MemoryFormat memory;
  InputLayout layout;
};

class Network : NoCopy {
 public:
  virtual ~Network() = default;

  [[nodiscard]] virtual ModelFile file() const = 0;

  // What forward() need not convert.
  [[nodiscard]] virtual InputForm input_form() const = 0;
  // From pictures in that layout to the first outputs, on the current stream.
  virtual std::vector<NamedTensor> forward(const at::Tensor& input, std::size_t most_outputs) = 0;

  // After a first run has failed: changes to another way to run, if there is one left.
  virtual bool try_another_way() = 0;
};

enum class FileKind : std::uint8_t { kTorchScript, kPackage };

// Throws an error that says what the file is instead.
FileKind kind_of(const std::string& path);

std::unique_ptr<Network> load_torchscript(const ModelRequest& request, c10::Device device);
std::unique_ptr<Network> load_package(const ModelRequest& request, c10::Device device,
                                      void* cuda_stream);

// Without the stack trace that libtorch's messages carry.
std::string cause_of(const std::exception& error);

}  // namespace cudavision
