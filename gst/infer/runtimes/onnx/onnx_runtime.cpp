// ONNX Runtime as a Runtime. On a GPU, a lasting Binding has a session of its own: a session plans
// its convolutions again whenever the input's shape changes, and a graph needs its memory to
// itself.
#include "infer/runtimes/onnx/onnx_runtime.h"

#include <algorithm>
#include <future>
#include <utility>

#include "infer/runtimes/onnx/binding.h"
#include "readers/regex.h"

namespace cudavision {
namespace {

using ProviderSettings = std::map<const char*, std::string>;

template <class Options, class Update>
void update_options(Options* options, const Update& update, const ProviderSettings& settings) {
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : settings) {
    keys.push_back(key);
    values.push_back(value.c_str());
  }
  update(options, keys.data(), values.data(), keys.size());
}

// The commonest reasons for which a file does not load.
void explain_bad_file(const std::string& path, const std::string& cause) {
  const auto find = [&](const char* pattern) { return Regex(pattern).find(cause); };
  if (!find("Protobuf parsing failed|No graph was found|Missing opset").empty()) {
    throw model_error(
        path, "is an ONNX model that is truncated or damaged. Download or export it again.");
  }
  if (const auto newer = find(R"(Opset \d+(?= is under development)|IR version: \d+)");
      !newer.empty()) {
    throw model_error(path, std::format("has the {}, which is too new for this ONNX Runtime. "
                                        "Upgrade that, or export the model with opset 17.",
                                        newer[0]));
  }
  if (!find("(?i)external").empty()) {
    throw model_error(path, std::format("keeps its weights in another file, which is missing or "
                                        "damaged ({}). Copy that into the model's folder.",
                                        cause));
  }
}

// As it ends, a session with subgraphs queues a host function that shares its pinned memory. If
// that were the last owner, it would call CUDA, which there is an error that ends the process.
void end_gpu_session(const driver::Stream& stream, int device, ort::Session* session) try {
  constexpr int kAsCpuOutput = -1;
  ort::Owned<ort::Session> ending(session);
  const auto kind = ort::create_memory_info("CudaPinned", 0, device, kAsCpuOutput);
  const auto pinned = ort::create_allocator(session, kind.get());
  ending.reset();
  driver::wait_for(stream.get());
} catch (const std::exception& error) {
  GST_WARNING("A model ends without a wait for the GPU: %s", error.what());
}

class OnnxRuntime : public Runtime {
 public:
  explicit OnnxRuntime(const ModelRequest& request) : request_(request) {
    ort::environment();
    if (request.cuda_device) {
      choose_gpu();
    }
    if (request.precision != Precision::kAuto && !uses_tensorrt()) {
      facts_.warnings.emplace_back(
          "An ONNX model keeps the precision that it was exported with. Give --precision to "
          "`cudavision export`, or half=True to `yolo export`, instead.");
    }
    try {
      shared_ = open(make_options());
    } catch (const std::runtime_error& error) {
      explain_bad_file(request.path, error.what());
      if (!try_another_way()) {
        throw;
      }
    }
    signature_ = std::make_unique<ort::Signature>(shared_.get(), request.path);
    facts_.file = signature_->file;
  }

  [[nodiscard]] const Facts& facts() const override { return facts_; }

  // cuDNN compiles each fused convolution for each shape, which takes seconds for a session. So
  // only these sessions are fused, and they are made side by side.
  void prepare(std::span<const BatchShape> shapes) override {
    std::map<int, std::future<std::shared_ptr<ort::Session>>> making;
    for (const BatchShape& shape : shapes) {
      making[shape.count] = std::async(std::launch::async, [&] { return open_fused(shape); });
    }
    for (auto& [count, session] : making) {
      try {
        prepared_[count] = session.get();
      } catch (const std::runtime_error& error) {
        GST_CAT_INFO(request_.log, "A batch of %d runs unfused: %s", count, error.what());
      }
    }
  }

  std::unique_ptr<Binding> bind(const BatchShape& shape, const WantedOutputs& wanted,
                                bool is_lasting) override {
    ort::Place place = place_of(shared_);
    if (is_lasting && stream_) {
      place.allows_graph = !uses_tensorrt() && stays_on_gpu(shape);
      const auto prepared = prepared_.extract(shape.count);
      place.session = prepared ? prepared.mapped() : open(make_options(&shape));
    }
    return ort::bind(std::move(place), *signature_, shape, wanted);
  }

  // Some operators have no kernel for channels last.
  bool try_another_way() override {
    if (!stream_ || !std::exchange(is_tuned_, false)) {
      return false;
    }
    GST_CAT_INFO(request_.log, "The model runs with ONNX Runtime's plain convolutions");
    shared_ = open(make_options());
    return true;
  }

 private:
  enum class Variant : std::uint8_t { kUsual, kFused, kClaimsGraph };

  [[nodiscard]] ort::Place place_of(std::shared_ptr<ort::Session> session) const {
    return {std::move(session), facts_.executor, stream_ ? request_.cuda_device.value_or(0) : 0,
            false, request_.log};
  }

  // On any thread.
  [[nodiscard]] std::shared_ptr<ort::Session> open_fused(const BatchShape& shape) const {
    const driver::ContextScope scope(driver::primary_context(request_.cuda_device.value_or(0)));
    std::shared_ptr<ort::Session> session = open(make_options(&shape, Variant::kFused));
    const std::unique_ptr<Binding> first = ort::bind(place_of(session), *signature_, shape, {});
    first->run();
    driver::wait_for(stream_.get());
    return session;
  }

  [[nodiscard]] bool uses_tensorrt() const {
    return stream_ && request_.provider == Provider::kTensorRt;
  }

  void choose_gpu() {
    ort::load_cuda_libraries();
    try {
      ort::create_cuda_options();  // the quickest way to see a build for the CPU
      stream_ = driver::create_stream();
      static_cast<void>(make_options());
      facts_.executor.stream = stream_.get();
    } catch (const std::runtime_error& error) {
      if (request_.provider == Provider::kTensorRt) {
        throw model_error(request_.path,
                          std::format("cannot run with provider=tensorrt ({}). Install "
                                      "onnxruntime-gpu and TensorRT, or set provider=cuda.",
                                      error.what()));
      }
      stream_.reset();
      facts_.warnings.push_back(std::format(
          "The model runs on the CPU, because this ONNX Runtime has no CUDA that works here ({}). "
          "Install onnxruntime-gpu[cuda,cudnn] in place of onnxruntime.",
          error.what()));
    }
  }

  // Once it knows the shape, it works out the nodes that reckon with it, which would run on the
  // CPU.
  [[nodiscard]] ort::Owned<ort::SessionOptions> make_options(
      const BatchShape* shape = nullptr, Variant variant = Variant::kUsual) const {
    ort::Owned<ort::SessionOptions> options = ort::create_session_options();
    ort::set_session_log_severity_level(options.get(), ort::kLogOnlyFatal);
    ort::add_session_config_entry(options.get(), "session.intra_op.allow_spinning", "0");
    // It would count the machine's cores, also those that this process may not use.
    ort::set_intra_op_num_threads(options.get(),
                                  stream_ ? 1 : static_cast<int>(g_get_num_processors()));
    if (shape != nullptr) {
      pin_axes(options.get(), *shape);
    }
    if (uses_tensorrt()) {
      add_tensorrt(options.get());
    }
    if (stream_) {
      ort::disable_mem_pattern(options.get());
      add_cuda(options.get(), variant);
    }
    return options;
  }

  void pin_axes(ort::SessionOptions* options, const BatchShape& shape) const {
    const ort::Input& pictures = signature_->inputs.front();
    const std::vector<std::int64_t> sizes = pictures.shape_for(shape);
    for (std::size_t axis = 0; const std::string& name : pictures.axis_names) {
      // Some files give all of their free axes one name, such as "?".
      if (!name.empty() && std::ranges::count(pictures.axis_names, name) == 1) {
        ort::add_free_dimension_override_by_name(options, name.c_str(), sizes[axis]);
      }
      ++axis;
    }
  }

  void add_cuda(ort::SessionOptions* options, Variant variant) const {
    const auto cuda = ort::create_cuda_options();
    update_options(cuda.get(), ort::update_cuda_options,
                   {{"device_id", std::to_string(request_.cuda_device.value_or(0))},
                    {"arena_extend_strategy", "kSameAsRequested"},
                    {"cudnn_conv_algo_search", "HEURISTIC"},
                    {"prefer_nhwc", is_tuned_ ? "1" : "0"},
                    {"fuse_conv_bias", is_tuned_ && variant == Variant::kFused ? "1" : "0"},
                    {"enable_cuda_graph", variant == Variant::kClaimsGraph ? "1" : "0"}});
    ort::update_cuda_option_with_value(cuda.get(), "user_compute_stream", stream_.get());
    ort::append_cuda_provider(options, cuda.get());
  }

  void add_tensorrt(ort::SessionOptions* options) const {
    const auto tensorrt = ort::create_tensorrt_options();
    update_options(tensorrt.get(), ort::update_tensorrt_options,
                   {{"device_id", std::to_string(request_.cuda_device.value_or(0))},
                    {"trt_fp16_enable", request_.precision == Precision::kFp16 ? "1" : "0"}});
    ort::update_tensorrt_option_with_value(tensorrt.get(), "user_compute_stream", stream_.get());
    ort::append_tensorrt_provider(options, tensorrt.get());
  }

  [[nodiscard]] std::shared_ptr<ort::Session> open(
      const ort::Owned<ort::SessionOptions>& options) const {
    auto session = ort::create_session(ort::environment(), request_.path.c_str(), options.get());
    if (!stream_) {
      return session;
    }
    return {session.release(),
            std::bind_front(end_gpu_session, stream_, request_.cuda_device.value_or(0))};
  }

  // It tells only by refusing a session that claims to be a CUDA graph.
  bool stays_on_gpu(const BatchShape& shape) {
    if (!stays_on_gpu_) {
      try {
        stays_on_gpu_ = open(make_options(&shape, Variant::kClaimsGraph)) != nullptr;
      } catch (const std::runtime_error& error) {
        stays_on_gpu_ = false;
        GST_CAT_INFO(request_.log, "The model runs without CUDA graphs: %s", error.what());
        if (std::string_view(error.what()).find("partitioned") != std::string_view::npos) {
          facts_.warnings.emplace_back(
              "Some of the model's nodes fall back to the CPU, as ONNX Runtime has no CUDA kernel "
              "for them. That makes it slow. Export it with another opset, or as TorchScript.");
        }
      }
    }
    return *stays_on_gpu_;
  }

  ModelRequest request_;
  Facts facts_;
  bool is_tuned_ = true;
  std::optional<bool> stays_on_gpu_;
  driver::Stream stream_;
  std::shared_ptr<ort::Session> shared_;
  std::map<int, std::shared_ptr<ort::Session>> prepared_;  // by the size of their batch
  std::unique_ptr<ort::Signature> signature_;
};

}  // namespace

Runtime* load_onnx_model(const ModelRequest& request) { return new OnnxRuntime(request); }

}  // namespace cudavision
