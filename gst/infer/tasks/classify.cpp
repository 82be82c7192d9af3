// cudaclassify. A record is all of an input's scores.

#include <algorithm>
#include <bit>
#include <cmath>
#include <format>
#include <numeric>
#include <utility>

#include "common/derived.h"
#include "elements.h"
#include "infer/inference.h"
#include "meta/detector_watch.h"
#include "meta/label_set.h"
#include "readers/ultralytics.h"

namespace cudavision {
namespace {

struct ClassifySettings : InferenceSettings {
  ClassifySettings() {
    input_width = input_height = 224;
    mean = "0.485,0.456,0.406";
    std = "0.229,0.224,0.225";
  }

  std::string roi_labels;
  int top_k = 1;
  double threshold = 0;
};

// The first output of some would pass for scores.
bool is_detector(const Evidence& model) {
  const std::string task = read_ultralytics(model.file.metadata, model.path).task;
  return model.card ? model.card->detector.has_value()
                    : (!task.empty() && task != "classify") ||
                          std::ranges::any_of(model.file.output_names, [](const std::string& name) {
                            return name == "boxes" || name == "dets" || name == "bbox_8";
                          });
}

class ClassifyTask : public Task {
 public:
  [[nodiscard]] const char* how_to_get_a_model() const override {
    return "Make one with `cudavision export timm/resnet18.a1_in1k -o model.pt`, and set "
           "model=model.pt.";
  }

  // The scores of a model that also returns features, as some do, come first.
  [[nodiscard]] WantedOutputs wanted_outputs() const override { return {}; }

  [[nodiscard]] Description describe(const Evidence& model,
                                     const CardProperties& properties) const override {
    if (is_detector(model)) {
      throw model_error(model.path, "is a detector. Give it to cudadetect.");
    }
    if (model.card) {
      Description described{*model.card, "its card"};
      if (properties != static_cast<const CardProperties&>(ClassifySettings{})) {
        described.warnings.emplace_back(
            "The model has a card, which holds over input-width, input-height, resize, mean, std "
            "and output.");
      }
      return described;
    }
    const Size size =
        model.file.input.value_or(Size{properties.input_width, properties.input_height});
    const Card card{.input = {.width = size.width,
                              .height = size.height,
                              .resize = properties.resize,
                              .mean = parse_channels("mean", properties.mean),
                              .std = parse_channels("std", properties.std)},
                    .output = properties.output};
    validate(card.input);
    return {card, model.file.input ? "the file" : "the properties"};
  }

  [[nodiscard]] RecordFormat check(const Card& /*card*/,
                                   const BatchOutputs& outputs) const override {
    const int batch = outputs.shape.count;
    const std::vector<std::int64_t>& shape = outputs.tensors.front().shape;
    const bool has_batch = !shape.empty() && shape.front() == batch;
    const auto each = std::span(shape).subspan(has_batch ? 1 : 0);
    const auto classes =
        std::accumulate(each.begin(), each.end(), std::size_t{1}, std::multiplies{});
    if (classes == 0 || (!has_batch && batch > 1) ||
        std::ssize(each) - std::ranges::count(each, 1) > 1) {
      throw std::runtime_error(std::format(
          "it returns the shape {}, where a classifier gives [{}, classes]{}", shape_as_text(shape),
          batch, shape.size() == 3 ? "; a detector is for cudadetect" : ""));
    }
    return {sizeof(float) * classes, classes};
  }

  void reduce(const Card& /*card*/, const BatchOutputs& outputs,
              std::span<const void* const> /*queries*/, std::span<std::byte> records,
              std::uint8_t* /*scratch*/, const Executor& executor) const override {
    driver::copy(outputs.tensors.front().data, records.data(), records.size(), executor);
  }

  [[nodiscard]] bool agree(std::span<const std::byte> found,
                           std::span<const std::byte> expected) const override {
    float largest = 0;
    for (const float score : records_as<float>(expected)) {
      largest = std::isfinite(score) ? std::max(largest, std::abs(score)) : largest;
    }
    return std::ranges::equal(records_as<float>(found), records_as<float>(expected),
                              [&](float one, float other) {
                                return one == other || std::abs(one - other) <= 0.02 * largest ||
                                       (std::isnan(one) && std::isnan(other));
                              });
  }
};

std::vector<double> confidences_of(std::span<const float> scores, ScoreKind kind) {
  std::vector<double> values(scores.begin(), scores.end());
  if (kind == ScoreKind::kLogits && values.size() == 1) {
    values[0] = 1 / (1 + std::exp(-values[0]));  // a softmax of one class would always be 1
  } else if (kind == ScoreKind::kLogits) {
    const double largest = std::ranges::max(values);
    double total = 0;
    for (double& value : values) {
      value = std::exp(value - largest);
      total += value;
    }
    for (double& value : values) {
      value /= total;
    }
  }
  if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) {
    throw std::runtime_error(
        "The model's scores hold NaN or infinity. Check its weights, its precision, and the mean "
        "and std of its input.");
  }
  return values;
}

// At most `count`, and none below `threshold`.
Ranking best_classes(std::span<const float> scores, const SharedModel& model, int count,
                     double threshold) {
  const std::vector<double> confidences = confidences_of(scores, model.card.output);
  std::vector<int> ids(scores.size());
  std::iota(ids.begin(), ids.end(), 0);
  const auto kept = std::span(ids).first(std::min<std::size_t>(count, ids.size()));
  std::ranges::partial_sort(ids, ids.begin() + std::ssize(kept), {},
                            [&](int id) { return std::pair(-scores[id], id); });
  Ranking classes;
  for (const int id : kept) {
    if (threshold == 0 || confidences[id] >= threshold) {
      classes.push_back({id, model.label_of(id), confidences[id]});
    }
  }
  return classes;
}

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

struct ClassWriter {
  void operator()(const InferredFrame& frame, Scene scene, GstClockTime pts) const {
    if (!frame.is_skipped) {
      rank(frame);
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

  void rank(const InferredFrame& frame) const {
    const std::size_t classes = frame.model->loaded->facts.record.classes;
    latest->clear();
    for (const Subject& subject : frame.inquiry.subjects) {
      const auto scores =
          records_as<float>(frame.records).subspan(latest->size() * classes, classes);
      latest->emplace_back(subject.box, best_classes(scores, *frame.model, top_k, threshold));
    }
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
  [[nodiscard]] const Task& task() const override {
    static const Task& the_task = *new ClassifyTask;  // a model may still run as the process ends
    return the_task;
  }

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
    tensor::make_model_input(crops, inputs, card().input, card().filters, scratch_.memory.get(),
                             executor());
  }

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
