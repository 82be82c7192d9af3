// libtorch as a Runtime, for TorchScript files and AOTInductor packages.
#include <ATen/ops/empty.h>
#include <c10/core/InferenceMode.h>

#include "infer/runtimes/torch/gpu_session.h"
#include "infer/runtimes/torch/network.h"

namespace cudavision {
namespace {

template <class Body>
auto with_plain_errors(const Body& body) {
  try {
    return body();
  } catch (const ResourceError&) {
    throw;
  } catch (const std::exception& error) {
    throw std::runtime_error(cause_of(error));
  }
}

std::vector<OutputForm> forms_of(const std::vector<NamedTensor>& tensors) {
  using enum OutputForm::Numbers;
  std::vector<OutputForm> forms;
  forms.reserve(tensors.size());
  for (const auto& [tensor, name] : tensors) {
    const bool is_whole = at::isIntegralType(tensor.scalar_type(), false);
    forms.push_back({name,
                     tensor.is_floating_point() ? kReal
                     : is_whole                 ? kWhole
                                                : kOther,
                     tensor.sizes().vec()});
  }
  return forms;
}

class TorchBinding : public Binding {
 public:
  TorchBinding(Network& network, GpuSession* session, at::Tensor input, WantedOutputs wanted)
      : network_(network),
        session_(session),
        input_(std::move(input)),
        wanted_(std::move(wanted)) {}

  [[nodiscard]] InputTensor input() const override {
    const InputLayout layout = network_.input_form().layout;
    return {input_.data_ptr(), input_.scalar_type() == at::kHalf,
            layout.is_nhwc || !input_.is_contiguous(), layout.channels == 1};
  }

  std::span<const OutputTensor> run() override {
    graph_ ? driver::launch(graph_, session_->stream()) : with_plain_errors([&] { enqueue(); });
    return outputs_;
  }

  bool record_graph() override {
    graph_ = session_->capture([&] { enqueue(); });
    return graph_ != nullptr;
  }

 private:
  // A graph writes to the tensors that were made while it was recorded.
  void enqueue() {
    const c10::InferenceMode inference;
    tensors_ = network_.forward(input_, wanted_.most);
    if (wanted_.choose) {
      chosen_ = chosen_ ? *chosen_ : wanted_.choose(forms_of(tensors_));
      tensors_ = {tensors_.at(*chosen_)};
    }
    if (tensors_.empty()) {
      throw std::runtime_error("it returns nothing");
    }
    outputs_.clear();
    for (auto& [tensor, name] : tensors_) {
      const bool stays_half = wanted_.reads_halves && tensor.scalar_type() == at::kHalf;
      tensor = tensor.to(input_.device(), stays_half ? at::kHalf : at::kFloat).contiguous();
      outputs_.push_back({tensor.sizes().vec(), tensor.data_ptr(), stays_half, name});
    }
  }

  Network& network_;
  GpuSession* session_;
  at::Tensor input_;
  WantedOutputs wanted_;
  std::optional<std::size_t> chosen_;
  std::vector<NamedTensor> tensors_;
  std::vector<OutputTensor> outputs_;
  driver::Graph graph_;
};

class TorchRuntime : public Runtime {
 public:
  explicit TorchRuntime(const ModelRequest& request) {
    const bool is_package = kind_of(request.path) == FileKind::kPackage;
    if (const std::optional<int> index = request.cuda_device) {
      session_ = open_gpu_session(*index, request.log);
      if (session_) {
        device_ = {at::kCUDA, static_cast<c10::DeviceIndex>(*index)};
        facts_.executor.stream = session_->stream();
      } else {
        facts_.warnings.emplace_back(
            "The model runs on the CPU, because this libtorch has no CUDA that works here. Build "
            "against a CUDA build of PyTorch.");
      }
    }
    if (is_package && request.precision != Precision::kAuto) {
      facts_.warnings.emplace_back(
          "A package keeps the precision that it was compiled with. Give --precision to "
          "`cudavision export` instead.");
    }
    if (request.provider != Provider::kCuda) {
      facts_.warnings.emplace_back("`provider` is for ONNX models, and this one runs in libtorch.");
    }
    network_ = is_package ? load_package(request, device_, facts_.executor.stream.value_or(nullptr))
                          : load_torchscript(request, device_);
    facts_.file = network_->file();
  }

  [[nodiscard]] const Facts& facts() const override { return facts_; }

  std::unique_ptr<Binding> bind(const BatchShape& shape, const WantedOutputs& wanted,
                                bool /*is_lasting*/) override {
    return with_plain_errors([&] {
      const auto [type, memory, layout] = network_->input_form();
      const auto options = at::device(device_).dtype(type == at::kHalf ? type : at::kFloat);
      return std::make_unique<TorchBinding>(
          *network_, session_.get(), at::empty(layout.shape_for(shape), options, memory).zero_(),
          wanted);
    });
  }

  bool try_another_way() override { return network_->try_another_way(); }

 private:
  Facts facts_;
  c10::Device device_ = at::kCPU;
  std::unique_ptr<GpuSession> session_;  // which outlives the network's memory
  std::unique_ptr<Network> network_;
};

}  // namespace

Runtime* cudavision_load_model(const ModelRequest& request) {
  return with_plain_errors([&] { return new TorchRuntime(request); });
}

}  // namespace cudavision
