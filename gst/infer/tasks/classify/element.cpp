// cudaclassify.

#include <algorithm>
#include <bit>
#include <format>
#include <utility>

#include "common/derived.h"
#include "elements.h"
#include "infer/inference.h"
#include "infer/tasks/classify/task.h"
#include "meta/detector_watch.h"
#include "meta/label_set.h"

namespace cudavision {
namespace {

struct ClassifySettings : InferenceSettings {
  ClassifySettings() { static_cast<CardProperties&>(*this) = usual_classifier(); }

  std::string roi_labels;
  int top_k = 1;
  double threshold = 0;
};

using RankedBoxes = std::vector<std::pair<Box, Ranking>>;

// The classes of the earlier box that overlaps this one most, if any does by much.
Ranking carried_over(const RankedBoxes& earlier, const Box& box) {
  double best_share = 0.3;
  Ranking best;
  for (const auto& [other, classes] : earlier) {
    if (const double share = overlap_of(other, box); share > best_share) {
      best_share = share;
      best = classes;
    }
  }
  return best;
}

RankedBoxes rank(const InferredFrame& frame, int top_k, double threshold) {
  const std::size_t classes = frame.model->loaded->facts.record.classes;
  RankedBoxes ranked;
  for (const Subject& subject : frame.inquiry.subjects) {
    const auto scores = records_as<float>(frame.records).subspan(ranked.size() * classes, classes);
    ranked.emplace_back(subject.box, best_classes(scores, *frame.model, top_k, threshold));
  }
  return ranked;
}

struct ClassWriter {
  void operator()(const InferredFrame& frame, Scene scene, GstClockTime pts) const {
    if (!frame.is_skipped) {
      *latest = rank(frame, top_k, threshold);
    }
    ClassifierResults all{GST_ELEMENT_NAME(element), frame.stream_id, frame.is_skipped};
    for (std::size_t index = 0; const Subject& subject : frame.inquiry.subjects) {
      ClassResult result{
          frame.is_skipped ? carried_over(*latest, subject.box) : latest->at(index++).second,
          subject.object ? std::optional(subject.box) : std::nullopt, subject.label};
      if (!result.classes.empty()) {
        scene.add_ranking(subject.object, result.classes);
        frame.post(element, result.to_structure("cudaclassify"), pts);
        all.results.push_back(std::move(result));
      }
    }
    scene.add_results(all);
  }

  GstElement* element;
  int top_k;
  double threshold;
  std::shared_ptr<RankedBoxes> latest;  // for the frames that are skipped
};

class Classify : public WithSettings<Inference, ClassifySettings> {
 public:
  static constexpr ElementNames kNames{
      "cudaclassify", "GstCudaClassify", "CUDA image classifier", "Filter/Analyzer/Video/Hardware",
      "Classifies frames or boxes with a PyTorch or ONNX model, and passes the video on untouched"};

  static void declare(Properties<Settings>& table) {
    table.inherit<InferenceSettings>(inference_properties());
    table.number("top-k", &Settings::top_k, 1, 1000, "How many classes a result holds at most");
    table.number("threshold", &Settings::threshold, 0, 1, "The least confidence that is reported");
    table.text("roi-labels", &Settings::roi_labels,
               "Classify the boxes with these labels, separated by commas (*: every box), instead "
               "of the frame");
    table.number("input-width", &Settings::input_width, 1, kMaxInputDimension,
                 "For a model with no card: the width of its input");
    table.number("input-height", &Settings::input_height, 1, kMaxInputDimension,
                 "For a model with no card: the height of its input");
    table.choice("resize", &Settings::resize, resize_choices(),
                 "For a model with no card: how the frame is fitted to its input");
    table.text("mean", &Settings::mean,
               "For a model with no card: subtracted from R, G, B in 0..1");
    table.text("std", &Settings::std, "For a model with no card: divides R, G, B after the mean");
    table.choice("output", &Settings::output, score_choices(),
                 "For a model with no card: what it returns");
  }

 protected:
  [[nodiscard]] const Task& task() const override { return classify_task(); }

  bool follow_settings(const SharedModel& /*model*/) override {
    return roi_labels_.update(settings().roi_labels,
                              [](const std::string& text) { return LabelSet(text); });
  }

  Inquiry inquire(const Scene& scene) override {
    const Box frame{0, 0, shape().width(), shape().height()};
    return {settings().roi_labels.empty() ? std::vector<Subject>{{std::nullopt, frame}}
                                          : chosen_objects(scene, frame),
            {card().input.width, card().input.height}};
  }

  void make_inputs(std::span<const Image> crops, Size /*size*/, float* inputs) override {
    grow(scratch_, tensor::input_scratch_bytes(static_cast<int>(std::bit_ceil(crops.size())),
                                               card().input, card().filters));
    tensor::make_model_input(crops, appearance(), inputs, card().input, card().filters,
                             scratch_.memory.get(), executor());
  }

  void check_records(const InferredFrame& frame) const override { rank(frame, 1, 0); }

  RecordWriter record_writer() override {
    return ClassWriter{element(), settings().top_k, settings().threshold, latest_};
  }

 private:
  std::vector<Subject> chosen_objects(const Scene& scene, const Box& frame) {
    constexpr std::size_t kMaxBoxes = 256;
    detector_watch_.check(element(), scene, *roi_labels_);
    std::vector<Subject> subjects;
    const std::vector<SceneObject> objects = scene.objects();
    for (std::size_t index = 0; index < objects.size(); ++index) {
      const Box visible = intersection(objects[index].box, frame);
      if (!visible.is_empty() && roi_labels_->chooses(objects[index])) {
        subjects.push_back({index, visible, objects[index].label});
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

  Derived<std::string, LabelSet> roi_labels_;
  DetectorWatch detector_watch_;
  bool has_warned_of_boxes_ = false;
  InputMemory scratch_;  // for the card's filters
  std::shared_ptr<RankedBoxes> latest_ = std::make_shared<RankedBoxes>();
};

}  // namespace

bool register_classify(GstPlugin* plugin) { return register_element<Classify>(plugin); }

}  // namespace cudavision
