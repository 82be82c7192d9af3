// AOTInductor's packages, which hold machine code for one kind of device.
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>

#include <format>

#include "gpu/driver.h"
#include "infer/runtimes/torch/package_input.h"

namespace cudavision {
namespace {

using Loader = torch::inductor::AOTIModelPackageLoader;
using Metadata = std::unordered_map<std::string, std::string>;

constexpr const char* kModelName = "model";

void check_device(const std::string& path, Metadata& metadata, c10::Device device) {
  const auto describe = [](const std::string& type, const std::string& generation) {
    return type == "cpu"    ? "the CPU"
           : type == "cuda" ? std::format("a GPU of generation sm_{}", generation)
                            : type;
  };
  const std::string generation =
      device.is_cuda() ? std::to_string(driver::generation_of(device.index())) : "";
  // Older packages do not tell their generation.
  const std::string built_for =
      describe(metadata["AOTI_DEVICE_KEY"],
               metadata.try_emplace("AOTI_COMPUTE_CAPABILITY", generation).first->second);
  const std::string here = describe(device.is_cuda() ? "cuda" : "cpu", generation);
  if (built_for != here) {
    throw model_error(path,
                      std::format("is a package for {}, but would run on {}. Export it again on "
                                  "this machine{}, or use a TorchScript file, which runs anywhere.",
                                  built_for, here,
                                  metadata["AOTI_DEVICE_KEY"] == "cpu" ? ", set backend=cpu" : ""));
  }
}

class Package : public Network {
 public:
  Package(const std::string& path, c10::Device device, void* cuda_stream)
      : cuda_stream_(cuda_stream), input_(path, kModelName) {
    Metadata metadata = Loader::load_metadata_from_package(path, kModelName);
    check_device(path, metadata, device);
    file_.metadata = {metadata.begin(), metadata.end()};
    input_.form().layout.fix_sizes(input_.shape(), file_);
    // Single-threaded, it records no events, which a CUDA graph could not hold.
    loader_ = std::make_unique<Loader>(path, kModelName, true, 1, device.index());
  }

  [[nodiscard]] ModelFile file() const override { return file_; }

  [[nodiscard]] InputForm input_form() const override { return input_.form(); }

  std::vector<NamedTensor> forward(const at::Tensor& input, std::size_t most_outputs) override {
    // A batch that can vary was compiled for two or more.
    const bool needs_two = !file_.batch && input.size(0) == 1;
    const at::Tensor given =
        needs_two ? input.repeat({2, 1, 1, 1}).contiguous(input_.form().memory) : input;
    input_.check(given);
    std::vector<NamedTensor> outputs;
    try {
      for (const at::Tensor& output : loader_->run({given}, cuda_stream_)) {
        outputs.push_back({needs_two && output.dim() > 0 ? output.narrow(0, 0, 1) : output});
      }
    } catch (const std::runtime_error&) {
      throw std::runtime_error("the package has printed why; it may lack memory");
    }
    outputs.resize(std::min(outputs.size(), most_outputs));
    return outputs;
  }

  bool try_another_way() override { return false; }

 private:
  void* cuda_stream_;
  PackageInput input_;
  ModelFile file_;
  std::unique_ptr<Loader> loader_;
};

}  // namespace

std::unique_ptr<Network> load_package(const ModelRequest& request, c10::Device device,
                                      void* cuda_stream) {
  return std::make_unique<Package>(request.path, device, cuda_stream);
}

}  // namespace cudavision
