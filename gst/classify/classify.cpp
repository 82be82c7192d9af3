// The cudaclassify element and its plugin.
#include <format>

#include "classify/labels.h"
#include "classify/model.h"
#include "classify/results.h"
#include "classify/settings.h"
#include "common/element.h"

namespace cudavision {
namespace {

class Classify : public Inspector<ClassifySettings> {
 public:
  static constexpr ElementNames kNames{
      "cudaclassify", "GstCudaClassify", "CUDA image classifier", "Filter/Analyzer/Video/Hardware",
      "Classifies each frame with a TorchScript model, and passes the video on untouched"};

  static void declare(Properties<Settings>& table) { declare_properties(table); }

  void start() override {
    if (settings().model.empty()) {
      throw std::invalid_argument(
          "No model is set. Make one with `cudavision export timm/resnet18.a1_in1k -o model.pt`, "
          "and set model=model.pt.");
    }
    // What is quick to check comes before the seconds that a model takes to load.
    card_ = settings().to_card();
    std::optional<std::vector<std::string>> labels;
    if (!settings().labels.empty()) {
      labels = read_labels(settings().labels);
    }

    const std::optional<int> device = cuda_device();
    torch_context_ = device ? driver::primary_context(*device) : nullptr;
    const std::size_t outputs = load(device);
    if (labels) {
      card_.labels = std::move(*labels);
    }
    if ((labels || !card_.labels.empty()) && card_.labels.size() != outputs) {
      throw std::invalid_argument(std::format(
          "{} has {} labels, but the model \"{}\" has {} outputs. Set `labels` to a file with one "
          "line for each output, in order.",
          labels ? std::format("The file \"{}\"", settings().labels) : "The card",
          card_.labels.size(), settings().model, outputs));
    }

    if (!model_->card().empty() &&
        static_cast<const CardProperties&>(settings()) != CardProperties{}) {
      post_warning(element(),
                   "The model has a card, which holds over input-width, input-height, resize, "
                   "mean, std and output.");
    }
    if (device && !model_->is_on_gpu()) {
      post_warning(element(),
                   "The model runs on the CPU, because this libtorch has no CUDA that works here. "
                   "Build against a CUDA build of PyTorch.");
    }
    device_name_ = device && model_->is_on_gpu() ? std::format("cuda:{}", *device) : "cpu";
    if (device) {
      tensor_ = allocate(card_.input.tensor_floats() * sizeof(float));
    }
  }

  void inspect(const Image& in) override {
    const Executor target = executor();
    if (!target.stream) {
      preprocess({&in, 1}, model_input_, card_.input, target);
      return;
    }
    // The model's input belongs to libtorch's context, which only a copy is sure to reach.
    preprocess({&in, 1}, reinterpret_cast<float*>(tensor_.get()), card_.input, target);
    driver::copy(tensor_.get(), model_input_, card_.input.tensor_floats() * sizeof(float),
                 *target.stream);
  }

  void annotate(GstBuffer* out) override {
    const auto classes = best_classes(run_model(), card_, settings().top_k, settings().threshold);
    if (classes.empty()) {
      return;
    }
    attach_classes(out, classes);
    OwnedStructure fields = describe_classes(classes);
    gst_structure_set(fields.get(), "stream-id", G_TYPE_STRING, stream_id().c_str(), "pts",
                      G_TYPE_UINT64, GST_BUFFER_PTS(out), "device", G_TYPE_STRING,
                      device_name_.c_str(), nullptr);
    gst_element_post_message(element(),
                             gst_message_new_element(GST_OBJECT(element()), fields.release()));
  }

 private:
  // libtorch works in whichever context is current, and keeps what it allocates there for good.
  // So it must get the primary one, never a pipeline's.
  [[nodiscard]] std::optional<driver::ContextScope> enter_torch_context() const {
    return torch_context_ != nullptr ? std::optional<driver::ContextScope>(torch_context_)
                                     : std::nullopt;
  }

  // Returns the number of outputs, which a first run tells.
  std::size_t load(std::optional<int> device) {
    const auto scope = enter_torch_context();
    model_ = load_model(settings().model, device);
    if (!model_->card().empty()) {
      card_ = parse_card(model_->card(), settings().model);
    }
    model_input_ = model_->make_input(card_.input.width, card_.input.height);
    try {
      return model_->run().size();
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(
          std::format("{} The model must classify RGB of this size; {}.", error.what(),
                      model_->card().empty() ? "set input-width and input-height to its own"
                                             : "check its card"));
    }
  }

  std::span<const float> run_model() {
    const auto scope = enter_torch_context();
    return model_->run();
  }

  [[nodiscard]] std::string stream_id() const {
    if (!settings().stream_id.empty()) {
      return settings().stream_id;
    }
    const ObjectRef<GstPad> sink(gst_element_get_static_pad(element(), "sink"));
    const OwnedString id(gst_pad_get_stream_id(sink.get()));
    return id ? id.get() : "";
  }

  Card card_;
  CUcontext torch_context_ = nullptr;
  std::unique_ptr<Model> model_;
  float* model_input_ = nullptr;
  driver::Memory tensor_;
  std::string device_name_;
};

gboolean register_elements(GstPlugin* plugin) { return register_element<Classify>(plugin); }

}  // namespace
}  // namespace cudavision

GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, cudaclassify,
                  "Image classification in CUDA memory", cudavision::register_elements, VERSION,
                  "MIT/X11", PACKAGE, PACKAGE)
