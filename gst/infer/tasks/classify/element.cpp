// cudaclassify.

#include <algorithm>
#include <bit>
#include <cmath>
#include <format>
#include <map>
#include <tuple>
#include <utility>

#include "common/derived.h"
#include "element/frame_clock.h"
#include "elements.h"
#include "infer/inference.h"
#include "infer/tasks/classify/task.h"
#include "infer/tasks/classify/track_classes.h"
#include "meta/detector_watch.h"
#include "meta/label_set.h"

namespace cudavision {
namespace {

struct ClassifySettings : InferenceSettings {
  ClassifySettings() { static_cast<CardProperties&>(*this) = usual_classifier(); }

  std::string roi_labels;
  int top_k = 1;
  double threshold = 0;
  double reclassify_after = 1;  // seconds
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

// One for each of the frame's subjects.
std::vector<Ranking> rank(const InferredFrame& frame, int top_k, double threshold) {
  const std::size_t classes = frame.model->loaded->facts.record.classes;
  std::vector<Ranking> ranked(frame.inquiry.subjects.size());
  for (std::size_t index = 0; index < ranked.size(); ++index) {
    const auto scores = records_as<float>(frame.records).subspan(index * classes, classes);
    ranked[index] = best_classes(scores, *frame.model, top_k, threshold);
  }
  return ranked;
}

// The frame or a box that gets a result, from the model or from an earlier frame.
struct Recipient {
  Subject subject;
  bool is_inferred;  // those that are make up the Inquiry's subjects
  std::optional<TrackId> track;
  TrackClasses::Slot slot;  // of that track
};

struct ClassWriter {
  void operator()(const InferredFrame& frame, Scene scene, GstClockTime pts) const {
    std::vector<Ranking> fresh = rank(frame, top_k, threshold);
    if (!frame.is_skipped) {
      untracked->clear();
    }
    ClassifierResults all{GST_ELEMENT_NAME(element), frame.stream_id, frame.is_skipped};
    for (auto next = fresh.begin(); const auto& [subject, is_inferred, track, slot] : recipients) {
      ClassResult result{is_inferred ? std::move(*next++)
                         : slot      ? *slot
                                     : carried_over(*untracked, subject.box),
                         subject.object ? std::optional(subject.box) : std::nullopt, subject.label,
                         track, track && !is_inferred};
      if (is_inferred && slot) {
        *slot = result.classes;
      } else if (is_inferred) {
        untracked->emplace_back(subject.box, result.classes);
      }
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
  std::vector<Recipient> recipients;
  std::shared_ptr<RankedBoxes> untracked;  // the latest, for the frames that are skipped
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
    table.number("reclassify-after", &Settings::reclassify_after, 0, 86400,
                 "Seconds for which a tracked box keeps its class (0: classify it on every frame)");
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

  Work prepare(const FrameInfo& frame) override {
    // A flush discards frames whose classes the later ones would wait for in vain.
    if (!clock_.advance({frame.stream_time, frame.stream_time, frame.duration}) ||
        frame.follows_break) {
      tracks_ = {};
    }
    return Inference::prepare(frame);
  }

 protected:
  [[nodiscard]] const Task& task() const override { return classify_task(); }

  bool follow_settings(const SharedModel& model) override {
    const bool has_new_labels = roi_labels_.update(
        settings().roi_labels, [](const std::string& text) { return LabelSet(text); });
    const RankingSource source{&model, settings().top_k, settings().threshold};
    if (std::exchange(ranking_source_, source) != source) {
      tracks_ = {};
    }
    if (std::exchange(model_of_tables_, &model) != &model && !tables_.empty()) {
      drain();
      tables_.clear();
    }
    return has_new_labels;
  }

  Inquiry inquire(const Scene& scene) override {
    const Box frame{0, 0, shape().width(), shape().height()};
    recipients_ = settings().roi_labels.empty()
                      ? std::vector<Recipient>{{{std::nullopt, frame}, !is_skipping()}}
                      : chosen_objects(scene, frame);
    Inquiry inquiry{.input = {card().input.width, card().input.height}};
    for (const Recipient& recipient : recipients_) {
      if (recipient.is_inferred) {
        inquiry.subjects.push_back(recipient.subject);
      }
    }
    return inquiry;
  }

  void make_inputs(std::span<const Image> crops, Size /*size*/, float* inputs) override {
    grow(scratch_, tensor::input_scratch_bytes(static_cast<int>(std::bit_ceil(crops.size())),
                                               card().input, card().filters));
    tensor::make_model_input(crops, appearance(), inputs, card().input, card().filters,
                             scratch_.memory.get(), executor(),
                             std::bind_front(&Classify::table_for, this));
  }

  void check_records(const InferredFrame& frame) const override { rank(frame, 1, 0); }

  RecordWriter record_writer() override {
    return ClassWriter{element(), settings().top_k, settings().threshold, std::move(recipients_),
                       untracked_};
  }

 private:
  // The model, top-k and the threshold.
  using RankingSource = std::tuple<const SharedModel*, int, double>;

  static constexpr std::size_t kMaxBoxes = 256;

  const std::uint8_t* table_for(const Convolution& convolution, const Image& shape) {
    auto entry = tables_.find(&convolution);
    if (entry == tables_.end()) {
      entry = tables_.emplace(&convolution, uploaded(gpu_table(convolution, shape))).first;
    }
    return entry->second.get();
  }

  std::vector<Recipient> chosen_objects(const Scene& scene, const Box& frame) {
    detector_watch_.check(element(), scene, *roi_labels_);
    tracks_.start_frame(clock_.now(), std::llround(settings().reclassify_after * GST_SECOND));
    const std::vector<SceneObject> objects = scene.objects();
    const std::vector<bool> is_predicted = predicted_objects(scene, objects.size());
    std::vector<Recipient> chosen;
    std::size_t due = 0;
    for (std::size_t index = 0; index < objects.size(); ++index) {
      const SceneObject& object = objects[index];
      const Box visible = intersection(object.box, frame);
      if (visible.is_empty() || !roi_labels_->chooses(object)) {
        continue;
      }
      const std::optional<TrackId> track = object.track;
      const bool is_due = !is_skipping() && (!track || tracks_.is_due(*track, is_predicted[index]));
      const bool is_inferred = is_due && ++due <= kMaxBoxes;
      TrackClasses::Slot slot = !track        ? nullptr
                                : is_inferred ? tracks_.renew(*track)
                                              : tracks_.carry(*track);
      if (is_inferred || slot || is_skipping()) {
        chosen.push_back({{index, visible, object.label}, is_inferred, track, std::move(slot)});
      }
    }
    if (due > kMaxBoxes && !std::exchange(has_warned_of_boxes_, true)) {
      post_warning(element(), std::format("A frame has {} boxes, and only the first {} are "
                                          "classified. Raise the detector's threshold.",
                                          due, kMaxBoxes));
    }
    return chosen;
  }

  static std::vector<bool> predicted_objects(const Scene& scene, std::size_t objects) {
    std::vector<bool> is_predicted(objects);
    for (const Track& track : scene.tracks({})) {
      if (track.object) {
        is_predicted[*track.object] = track.is_predicted;
      }
    }
    return is_predicted;
  }

  Derived<std::string, LabelSet> roi_labels_;
  DetectorWatch detector_watch_;
  bool has_warned_of_boxes_ = false;
  InputMemory scratch_;                                  // for the card's filters
  std::map<const Convolution*, driver::Memory> tables_;  // of those in the card
  const SharedModel* model_of_tables_ = nullptr;
  FrameClock clock_;
  RankingSource ranking_source_;
  TrackClasses tracks_;
  std::vector<Recipient> recipients_;  // of the frame that is arriving
  std::shared_ptr<RankedBoxes> untracked_ = std::make_shared<RankedBoxes>();
};

}  // namespace

bool register_classify(GstPlugin* plugin) { return register_element<Classify>(plugin); }

}  // namespace cudavision
