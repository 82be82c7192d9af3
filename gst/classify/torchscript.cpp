// The only file that includes libtorch. It uses no CUDA-only call, so it builds against any build.
#include <ATen/Context.h>
#include <ATen/ops/zeros.h>
#include <c10/core/InferenceMode.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <caffe2/serialize/inline_container.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/serialization/import.h>

#include <format>
#include <map>
#include <mutex>

#include "classify/card.h"
#include "classify/model.h"
#include "common/errors.h"

namespace cudavision {
namespace {

// libtorch's messages carry stack traces. Those of TorchScript end with the cause.
std::string cause_of(const std::exception& error) {
  const auto* own = dynamic_cast<const c10::Error*>(&error);
  std::string text = own != nullptr ? own->what_without_backtrace() : error.what();
  text.erase(text.find_last_not_of(" \n") + 1);
  const std::size_t cause = text.rfind("\nRuntimeError: ");
  return cause == std::string::npos ? text : text.substr(cause + 1);
}

[[noreturn]] void refuse(const std::string& path, const std::string& problem) {
  throw ResourceError(GST_RESOURCE_ERROR_READ, std::format("The model \"{}\" {}", path, problem));
}

void check_is_torchscript(const std::string& path) {
  std::optional<caffe2::serialize::PyTorchStreamReader> archive;
  try {
    archive.emplace(path);
  } catch (const std::exception&) {
    refuse(path, "is truncated, damaged or not a PyTorch archive. Download or export it again.");
  }
  if (archive->hasRecord("constants.pkl")) {
    return;
  }
  refuse(path, archive->hasRecord("data.pkl")
                   ? kPickleProblem
                   : "is a PyTorch archive, but not TorchScript. Make one with `cudavision "
                     "export` or torch.jit.save.");
}

// One for each GPU, as libtorch keeps memory and workspaces for every stream that it has seen. The
// default stream would make all others of its context wait.
c10::Stream stream_of(c10::Device device) {
  static std::mutex mutex;
  static std::map<c10::DeviceIndex, c10::Stream> streams;
  const std::scoped_lock lock(mutex);
  const c10::impl::VirtualGuardImpl backend(device.type());
  return streams.try_emplace(device.index(), backend.getStreamFromGlobalPool(device)).first->second;
}

// The scores of a model that also returns features, as some do, come first.
at::Tensor scores_in(const c10::IValue& result) {
  if (result.isTuple() && !result.toTupleRef().elements().empty()) {
    return scores_in(result.toTupleRef().elements()[0]);
  }
  if (!result.isTensor()) {
    throw std::runtime_error("it returns a " + result.tagKind() + ", not a tensor of scores");
  }
  const at::Tensor& scores = result.toTensor();
  if (scores.numel() == 0 || scores.squeeze().dim() > 1) {
    throw std::runtime_error(c10::str("it returns the shape ", scores.sizes(),
                                      ", where a classifier gives [1, classes]"));
  }
  return scores;
}

class TorchScriptModel : public Model {
 public:
  TorchScriptModel(std::string path, c10::Device device) : path_(std::move(path)), device_(device) {
    check_is_torchscript(path_);
    try {
      if (device_.is_cuda()) {
        at::globalContext().lazyInitDevice(at::kCUDA);
        stream_ = stream_of(device_);
      }
      const c10::OptionalStreamGuard on_stream(stream_);
      torch::jit::ExtraFilesMap extra_files{{kCardFileName, ""}};
      module_ = torch::jit::load(path_, device_, extra_files);
      card_ = std::move(extra_files[kCardFileName]);
      module_.eval();
      choose_precision();
    } catch (const std::exception& error) {
      refuse(path_, std::format("does not load: {}", cause_of(error)));
    }
  }

  [[nodiscard]] const std::string& card() const override { return card_; }
  [[nodiscard]] bool is_on_gpu() const override { return device_.is_cuda(); }

  float* make_input(int width, int height) override {
    const c10::OptionalStreamGuard on_stream(stream_);
    input_ = at::zeros({1, 3, height, width}, at::device(device_).dtype(at::kFloat));
    return input_.data_ptr<float>();
  }

  std::span<const float> run() override {
    const c10::InferenceMode inference;
    // The optimiser would stall the first frames while it profiles and compiles.
    const torch::jit::GraphOptimizerEnabledGuard optimizer(false);
    const c10::OptionalStreamGuard on_stream(stream_);
    try {
      // The copy to the host waits for this stream, and for no other.
      scores_ = scores_in(module_.forward({input_.to(precision_)}))
                    .to(at::kCPU)
                    .to(at::kFloat)
                    .contiguous();
    } catch (const std::exception& error) {
      throw std::runtime_error(std::format("The model \"{}\" failed on an input of 1x3x{}x{} ({}).",
                                           path_, input_.size(2), input_.size(3), cause_of(error)));
    }
    return {scores_.data_ptr<float>(), static_cast<std::size_t>(scores_.numel())};
  }

 private:
  // A model saved in half precision gets such input on a GPU. A CPU is far quicker in float.
  void choose_precision() {
    for (const at::Tensor& parameter : module_.parameters()) {
      if (parameter.is_floating_point()) {
        precision_ = parameter.scalar_type();
        break;
      }
    }
    if (device_.is_cuda() || !at::isReducedFloatingType(precision_)) {
      return;
    }
    precision_ = at::kFloat;
    // Module::to would make floats of index tables too.
    const auto widen = [](const auto& tensors) {
      for (const at::Tensor& tensor : tensors) {
        if (tensor.is_floating_point()) {
          tensor.set_data(tensor.detach().to(at::kFloat));
        }
      }
    };
    widen(module_.parameters());
    widen(module_.buffers());
  }

  std::string path_;
  c10::Device device_;
  std::optional<c10::Stream> stream_;
  torch::jit::Module module_;
  std::string card_;
  at::ScalarType precision_ = at::kFloat;
  at::Tensor input_;
  at::Tensor scores_;
};

}  // namespace

Model* cudavision_load_torchscript(const char* path, int cuda_device_or_negative) {
  const bool on_gpu = cuda_device_or_negative >= 0 && at::hasCUDA();
  return new TorchScriptModel(
      path, on_gpu ? c10::Device(at::kCUDA, static_cast<c10::DeviceIndex>(cuda_device_or_negative))
                   : c10::Device(at::kCPU));
}

}  // namespace cudavision
