// The cudaclassify element and its plugin.
#include <algorithm>
#include <bit>
#include <cmath>
#include <format>
#include <utility>

#include "classify/classification.h"
#include "classify/input_dump.h"
#include "classify/slots.h"
#include "common/derived.h"
#include "common/label_set.h"

namespace cudavision {
namespace {

constexpr std::size_t kMaxBoxes = 256;

class Classify : public Inspector<ClassifySettings> {
 public:
  static constexpr ElementNames kNames{
      "cudaclassify", "GstCudaClassify", "CUDA image classifier", "Filter/Analyzer/Video/Hardware",
      "Classifies frames or boxes with a PyTorch model, and passes the video on untouched"};

  static void declare(Properties<Settings>& table) { declare_properties(table); }

  void start() override {
    read_roi_labels();
    recipe_ = static_cast<const Recipe&>(settings());
    adopt(std::make_shared<Classifier>(recipe_, cuda_device(), settings().batch_size));
    if (!settings().dump_inputs.empty()) {
      dump_.emplace(settings().dump_inputs, std::array{settings().model, settings().labels});
    }
  }

  [[nodiscard]] Holding holding() const override {
    // Two let a stream fill the next batch while its last frame is in the model.
    const int frames = std::max(settings().batch_size, 2);
    const ModelFacts& facts = classifier_->batcher->facts();
    // One batch may be running when its own is ready. A CPU was timed with two inputs.
    const std::chrono::nanoseconds latency =
        timeout() + facts.batch_time * (facts.is_on_gpu ? 2 : frames);
    return {static_cast<unsigned>(frames), static_cast<GstClockTime>(latency.count())};
  }

  void prepare(const FrameInfo& frame) override {
    const bool has_new_labels = read_roi_labels();
    const bool has_new_model = follow_recipe();
    if (frame.follows_break || has_new_labels || has_new_model ||
        ++frames_since_run_ >= settings().interval) {
      frames_since_run_ = 0;
    }
    subjects_ = subjects_on(frame.input);
  }

  [[nodiscard]] bool reads_pixels() const override {
    return frames_since_run_ == 0 && !subjects_.empty();
  }

  std::shared_ptr<Finding> inspect(const Image* in) override {
    return std::make_shared<Classification>(Classification::Parts{
        element(), classifier_, in != nullptr ? submit(*in) : nullptr, subjects_, recollection_,
        frames_since_run_ > 0,
        settings().stream_id.empty() ? stream_id_at(element()) : settings().stream_id,
        settings().top_k, settings().threshold});
  }

 private:
  [[nodiscard]] std::chrono::nanoseconds timeout() const {
    return std::chrono::nanoseconds(std::llround(settings().batch_timeout * GST_MSECOND));
  }

  bool read_roi_labels() {
    return roi_labels_.update(settings().roi_labels,
                              [](const std::string& text) { return LabelSet(text); });
  }

  void adopt(std::shared_ptr<const Classifier> classifier) {
    classifier_ = std::move(classifier);
    for (const std::string& warning : classifier_->warnings) {
      post_warning(element(), warning);
    }
  }

  // A replacement loads in the background. Returns whether one has taken over.
  bool follow_recipe() {
    bool has_changed = false;
    const bool is_current = recipe_ == settings();
    if (loading_.valid() &&
        loading_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
      auto loaded = std::move(loading_);
      try {
        if (is_current) {  // and not withdrawn meanwhile
          adopt(loaded.get());
          has_changed = true;
        }
      } catch (const std::exception& error) {
        post_warning(element(), std::format("{} The model \"{}\" goes on running.", error.what(),
                                            classifier_->path));
      }
    }
    if (!loading_.valid() && !is_current) {
      recipe_ = static_cast<const Recipe&>(settings());
      loading_ = std::async(std::launch::async, [recipe = recipe_, device = cuda_device(),
                                                 size = settings().batch_size] {
        return std::make_shared<const Classifier>(recipe, device, size);
      });
    }
    return has_changed;
  }

  std::vector<Subject> subjects_on(GstBuffer* buffer) {
    const Box frame{0, 0, shape().width(), shape().height()};
    if (settings().roi_labels.empty()) {
      return {{std::nullopt, frame}};
    }
    std::vector<Subject> subjects;
    const std::vector<LabelledBox> boxes = boxes_on(buffer);
    for (std::size_t index = 0; index < boxes.size(); ++index) {
      const Box visible = intersection(boxes[index].box, frame);
      if (!visible.is_empty() && roi_labels_->chooses(boxes[index])) {
        subjects.push_back({index, visible, boxes[index].label});
      }
    }
    if (subjects.size() > kMaxBoxes && !std::exchange(has_warned_of_boxes_, true)) {
      post_warning(element(), std::format("A frame has {} boxes, and only the first {} are "
                                          "classified. Raise the detector's threshold.",
                                          subjects.size(), kMaxBoxes));
    }
    subjects.resize(std::min(subjects.size(), kMaxBoxes));
    return subjects;
  }

  std::shared_ptr<Slot> borrow_slot(std::size_t floats) {
    std::shared_ptr<Slot> slot = shelf_->borrow();
    if (const std::size_t bytes = sizeof(float) * floats; slot->bytes < bytes) {
      drain();  // a frame that was discarded may still be written to it
      *slot = {allocate(bytes), bytes};
    }
    return slot;
  }

  std::shared_ptr<Batcher::Job> submit(const Image& in) {
    const PreprocessParams& params = classifier_->card.input;
    if (!std::exchange(has_slots_, true)) {
      // For those that wait, and one each that is arriving, leaving and still with the batcher.
      std::vector<std::shared_ptr<Slot>> all_at_once(holding().frames + 3);
      std::ranges::generate(all_at_once, [&] { return borrow_slot(params.tensor_floats()); });
    }
    const std::shared_ptr<Slot> slot =
        borrow_slot(params.tensor_floats() * std::bit_ceil(subjects_.size()));
    auto* tensor = reinterpret_cast<float*>(slot->memory.get());
    Batcher::Request request{
        this, {}, [slot] { slot->written.wait(); }, settings().batch_size, timeout()};
    std::vector<Image> crops;
    for (const Subject& subject : subjects_) {
      request.inputs.push_back(tensor + crops.size() * params.tensor_floats());
      crops.push_back(in.cropped(subject.box));
    }
    make_inputs(crops, tensor);
    mark_work(slot->written);
    return classifier_->batcher->submit(std::move(request));
  }

  void make_inputs(std::span<const Image> crops, float* inputs) {
    const Card& card = classifier_->card;
    const std::size_t bytes = tensor::input_scratch_bytes(
        static_cast<int>(std::bit_ceil(crops.size())), card.input, card.filters);
    if (scratch_.bytes < bytes) {
      drain();
      scratch_ = {allocate(bytes), bytes};
    }
    const Executor where = executor();
    tensor::make_model_input(crops, inputs, card.input, card.filters, scratch_.memory.get(), where);
    if (dump_) {
      std::vector<float> on_host(crops.size() * card.input.tensor_floats());
      where.stream
          ? driver::copy(inputs, on_host.data(), sizeof(float) * on_host.size(), *where.stream)
          : static_cast<void>(std::copy_n(inputs, on_host.size(), on_host.begin()));
      drain();
      dump_->append(on_host, card.input);
    }
  }

  Recipe recipe_;  // the latest that was tried
  std::shared_ptr<const Classifier> classifier_;
  std::future<std::shared_ptr<const Classifier>> loading_;
  Derived<std::string, LabelSet> roi_labels_;
  std::vector<Subject> subjects_;
  int frames_since_run_ = 0;
  bool has_warned_of_boxes_ = false;
  bool has_slots_ = false;
  Slot scratch_;  // for the card's filters
  std::optional<InputDump> dump_;
  std::shared_ptr<Recollection> recollection_ = std::make_shared<Recollection>();
  std::shared_ptr<SlotShelf> shelf_ = std::make_shared<SlotShelf>();
};

gboolean register_elements(GstPlugin* plugin) { return register_element<Classify>(plugin); }

}  // namespace
}  // namespace cudavision

GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, cudaclassify,
                  "Image classification in CUDA memory", cudavision::register_elements, VERSION,
                  "MIT/X11", PACKAGE, PACKAGE)
