#include <torch/csrc/jit/passes/inliner.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/serialization/import.h>

#include "infer/runtimes/torch/network.h"
#include "readers/card.h"

namespace cudavision {
namespace {

// Tuples are flattened. What comes after the outputs that are wanted may be anything.
void collect(const c10::IValue& result, std::size_t most, std::vector<at::Tensor>& outputs) {
  if (outputs.size() == most) {
    return;
  }
  if (result.isTuple() && !result.toTupleRef().elements().empty()) {
    for (const c10::IValue& part : result.toTupleRef().elements()) {
      collect(part, most, outputs);
    }
  } else if (result.isTensor()) {
    outputs.push_back(result.toTensor());
  } else {
    throw std::runtime_error("it returns a " + result.tagKind() + ", not a tensor of scores");
  }
}

class TorchScript : public Network {
 public:
  TorchScript(ModelRequest request, c10::Device device)
      : request_(std::move(request)), device_(device) {
    load();
  }

  [[nodiscard]] std::string card() const override { return card_; }

  std::vector<at::Tensor> forward(const at::Tensor& input, std::size_t most_outputs) override {
    // The optimiser would stall the first frames while it profiles and compiles.
    const torch::jit::GraphOptimizerEnabledGuard optimizer(false);
    std::vector<at::Tensor> outputs;
    collect(module_.forward({input.to(type_, false, false, layout_of(input))}), most_outputs,
            outputs);
    return outputs;
  }

  // Some models cannot be frozen, or call view(), which needs the usual layout.
  bool try_another_way() override {
    if (!std::exchange(is_tuned_, false)) {
      return false;
    }
    load();
    return true;
  }

 private:
  [[nodiscard]] at::MemoryFormat layout_of(const at::Tensor& tensor) const {
    return is_tuned_ && tensor.dim() == 4 ? at::MemoryFormat::ChannelsLast
                                          : at::MemoryFormat::Preserve;
  }

  [[nodiscard]] at::ScalarType choose_type() const {
    // A CPU is far quicker in float.
    if (!device_.is_cuda() || request_.precision == Precision::kFp32) {
      return at::kFloat;
    }
    if (request_.precision == Precision::kFp16) {
      return at::kHalf;
    }
    for (const at::Tensor& parameter : module_.parameters()) {
      if (parameter.is_floating_point()) {
        return parameter.scalar_type();
      }
    }
    return at::kFloat;
  }

  void load() {
    torch::jit::ExtraFilesMap extra_files{{kCardFileName, ""}};
    module_ = torch::jit::load(request_.path, device_, extra_files);
    card_ = std::move(extra_files[kCardFileName]);
    if (!module_.hasattr("training")) {
      type_ = choose_type();
      is_tuned_ = false;
      return;  // it is frozen already
    }
    module_.eval();
    type_ = choose_type();
    // Module::to would make floats of index tables too.
    for (const c10::IValue& attribute : module_.attributes()) {
      if (attribute.isTensor() && attribute.toTensor().is_floating_point()) {
        const at::Tensor& tensor = attribute.toTensor();
        tensor.set_data(tensor.detach().to(type_, false, false, layout_of(tensor)));
      }
    }
    try {
      if (is_tuned_) {
        // What freeze() inlines points to methods that it deletes, and the first error would crash.
        torch::jit::Inline(*module_.get_method("forward").graph());
        module_ = torch::jit::freeze(module_);  // folds batch norms into convolutions
        if (device_.is_cuda()) {
          module_ = torch::jit::optimize_for_inference(module_);  // and those with their ReLUs
        }
      }
    } catch (const std::exception& error) {
      GST_CAT_INFO(request_.log, "The model runs unfrozen: %s", cause_of(error).c_str());
    }
  }

  ModelRequest request_;
  c10::Device device_;
  torch::jit::Module module_;
  std::string card_;
  at::ScalarType type_ = at::kFloat;
  bool is_tuned_ = true;
};

}  // namespace

std::unique_ptr<Network> load_torchscript(const ModelRequest& request, c10::Device device) {
  return std::make_unique<TorchScript>(request, device);
}

}  // namespace cudavision
