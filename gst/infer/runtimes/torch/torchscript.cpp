#include <torch/csrc/jit/passes/inliner.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/serialization/import.h>

#include <algorithm>

#include "infer/runtimes/torch/network.h"
#include "readers/card.h"
#include "readers/python_packages.h"
#include "readers/ultralytics.h"

namespace cudavision {
namespace {

// A file does not tell which it takes.
constexpr std::array<InputLayout, 4> kLayouts{{{false, 3}, {true, 3}, {false, 1}, {true, 1}}};

// A named tuple's, if they tell that its scores do not come first.
std::vector<std::string_view> telling_names(const c10::ivalue::Tuple& tuple) {
  constexpr std::array<std::string_view, 4> kOfScores{"logits", "scores", "probs", "probabilities"};
  auto names = tuple.type()->names().value_or(std::vector<std::string_view>{});
  if (const auto found = std::ranges::find_first_of(names, kOfScores);
      found == names.begin() || found == names.end()) {
    names.clear();
  }
  return names;
}

void collect(const c10::IValue& result, const std::string& name, std::size_t most,
             std::vector<NamedTensor>& outputs) {
  if (outputs.size() == most) {
    return;
  }
  if (result.isTensor()) {
    outputs.push_back({result.toTensor(), name});
  } else if (result.isTuple()) {
    const std::vector<std::string_view> names = telling_names(result.toTupleRef());
    for (std::size_t index = 0; const c10::IValue& part : result.toTupleRef().elements()) {
      collect(part, names.empty() ? name : std::string(names[index++]), most, outputs);
    }
  } else if (result.isList()) {
    for (const c10::IValue& part : result.toListRef()) {
      collect(part, name, most, outputs);
    }
  } else if (result.isGenericDict()) {
    for (const auto& entry : result.toGenericDict()) {
      collect(entry.value(), entry.key().isString() ? entry.key().toStringRef() : "", most,
              outputs);
    }
  }
}

// Its detectors call operators that its own library registers.
void load_torchvision_operators() {
  const auto library = library_in_package("torchvision", "_C");
  if (!library || dlopen(library->c_str(), RTLD_NOW) == nullptr) {
    throw std::runtime_error(
        "it needs torchvision's operators, which do not load; install the torchvision that fits "
        "this PyTorch, or export the model as ONNX");
  }
}

torch::jit::Module load_module(const std::string& path, c10::Device device,
                               torch::jit::ExtraFilesMap& extra_files) {
  try {
    return torch::jit::load(path, device, extra_files);
  } catch (const std::exception& error) {
    if (std::string_view(error.what()).find("torchvision::") == std::string_view::npos) {
      throw;
    }
  }
  load_torchvision_operators();
  return torch::jit::load(path, device, extra_files);
}

class TorchScript : public Network {
 public:
  TorchScript(ModelRequest request, c10::Device device)
      : request_(std::move(request)), device_(device) {
    load();
  }

  [[nodiscard]] ModelFile file() const override {
    return {{extra_files_.begin(), extra_files_.end()}};
  }

  [[nodiscard]] InputForm input_form() const override {
    const InputLayout layout = kLayouts.at(layout_);
    return {type_,
            is_tuned_ && !layout.is_nhwc ? at::MemoryFormat::ChannelsLast
                                         : at::MemoryFormat::Contiguous,
            layout};
  }

  std::vector<NamedTensor> forward(const at::Tensor& input, std::size_t most_outputs) override {
    // The optimiser would stall the first frames while it profiles and compiles.
    const torch::jit::GraphOptimizerEnabledGuard optimizer(needs_optimizer_);
    const at::Tensor pictures = input.to(type_);
    std::vector<NamedTensor> outputs;
    try {
      collect(module_.forward({takes_list_ ? c10::IValue(pictures.unbind()) : pictures}), "",
              most_outputs, outputs);
    } catch (const std::exception&) {
      // If no layout serves, the usual one's failure tells most.
      if (layout_ == 0 || has_run_) {
        usual_failure_ = std::current_exception();
      }
      std::rethrow_exception(usual_failure_);
    }
    has_run_ = true;
    return outputs;
  }

  // Some models cannot be frozen, or call view(), which needs the usual layout. Some have casts
  // that only the optimiser makes right.
  bool try_another_way() override {
    if (!std::exchange(is_tuned_, false)) {
      if (!std::exchange(needs_optimizer_, true)) {
        return true;
      }
      if (has_run_ || layout_ + 1 == kLayouts.size()) {
        return false;
      }
      const auto [is_nhwc, channels] = kLayouts.at(++layout_);
      GST_CAT_INFO(request_.log, "The model is given %d channels, %s", channels,
                   is_nhwc ? "last" : "first");
      is_tuned_ = true;
      needs_optimizer_ = false;
    }
    load();
    return true;
  }

 private:
  [[nodiscard]] at::MemoryFormat format_of(const at::Tensor& tensor) const {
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
    module_ = load_module(request_.path, device_, extra_files_);
    if (const auto forward = module_.find_method("forward")) {
      const std::vector<c10::Argument>& arguments = forward->function().getSchema().arguments();
      takes_list_ = arguments.size() > 1 && arguments[1].type()->kind() == c10::TypeKind::ListType;
    }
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
        tensor.set_data(tensor.detach().to(type_, false, false, format_of(tensor)));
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
  torch::jit::ExtraFilesMap extra_files_{{kCardFileName, ""}, {kUltralyticsFileName, ""}};
  bool takes_list_ = false;  // of pictures, as torchvision's detectors do
  at::ScalarType type_ = at::kFloat;
  bool is_tuned_ = true;
  bool needs_optimizer_ = false;
  std::size_t layout_ = 0;
  bool has_run_ = false;
  std::exception_ptr usual_failure_;
};

}  // namespace

std::unique_ptr<Network> load_torchscript(const ModelRequest& request, c10::Device device) {
  return std::make_unique<TorchScript>(request, device);
}

}  // namespace cudavision
