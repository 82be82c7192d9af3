// AOTInductor's packages, which hold machine code for one kind of device.
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>

#include <format>

#include "gpu/driver.h"
#include "infer/runtimes/torch/network.h"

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
      : cuda_stream_(cuda_stream) {
    Metadata metadata = Loader::load_metadata_from_package(path, kModelName);
    check_device(path, metadata, device);
    metadata_ = {metadata.begin(), metadata.end()};
    // Only with this does a package check its input's type and shape before it reads it.
    [[maybe_unused]] static const bool is_set = g_setenv("AOTI_RUNTIME_CHECK_INPUTS", "1", TRUE);
    // Single-threaded, it records no events, which a CUDA graph could not hold.
    loader_ = std::make_unique<Loader>(path, kModelName, true, 1, device.index());
  }

  [[nodiscard]] std::map<std::string, std::string> metadata() const override { return metadata_; }

  [[nodiscard]] InputForm input_form() const override { return kInputForms.at(way_ / 2); }

  std::vector<NamedTensor> forward(const at::Tensor& input, std::size_t most_outputs) override {
    const bool needs_two = way_ % 2 == 0 && input.size(0) == 1;
    const at::Tensor padded = needs_two ? input.repeat({2, 1, 1, 1}) : input;
    const auto [type, layout] = input_form();
    try {
      std::vector<NamedTensor> outputs;
      for (const at::Tensor& output :
           loader_->run({padded.to(type, false, false, layout)}, cuda_stream_)) {
        outputs.push_back({needs_two && output.dim() > 0 ? output.narrow(0, 0, 1) : output});
      }
      outputs.resize(std::min(outputs.size(), most_outputs));
      return outputs;
    } catch (const std::runtime_error&) {
      throw std::runtime_error(
          "the package was compiled for another input, or lacks memory; it has printed which");
    }
  }

  bool try_another_way() override { return ++way_ < 2 * kInputForms.size(); }

 private:
  // A package does not tell what it takes. Each form is tried for a batch of any size, which must
  // then be at least two, and for a batch of one.
  static constexpr std::array<InputForm, 4> kInputForms{
      {{at::kFloat, at::MemoryFormat::Contiguous},
       {at::kHalf, at::MemoryFormat::Contiguous},
       {at::kFloat, at::MemoryFormat::ChannelsLast},
       {at::kHalf, at::MemoryFormat::ChannelsLast}}};

  void* cuda_stream_;
  std::map<std::string, std::string> metadata_;
  std::unique_ptr<Loader> loader_;
  std::size_t way_ = 0;
};

}  // namespace

std::unique_ptr<Network> load_package(const ModelRequest& request, c10::Device device,
                                      void* cuda_stream) {
  return std::make_unique<Package>(request.path, device, cuda_stream);
}

}  // namespace cudavision
