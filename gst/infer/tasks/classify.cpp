// cudaclassify. A record is all of an input's scores.

#include <algorithm>
#include <cmath>
#include <format>
#include <numeric>

#include "elements.h"
#include "infer/inference.h"

namespace cudavision {
namespace {

std::span<const float> scores_in(std::span<const std::byte> records) {
  return {reinterpret_cast<const float*>(records.data()), records.size() / sizeof(float)};
}

class ClassifyTask : public Task {
 public:
  // The scores of a model that also returns features, as some do, come first.
  [[nodiscard]] std::size_t most_outputs() const override { return 1; }

  [[nodiscard]] RecordFormat check(std::span<const OutputTensor> outputs,
                                   int batch) const override {
    const std::vector<std::int64_t>& shape = outputs.front().shape;
    const bool has_batch = !shape.empty() && shape.front() == batch;
    const auto each = std::span(shape).subspan(has_batch ? 1 : 0);
    const auto classes =
        std::accumulate(each.begin(), each.end(), std::size_t{1}, std::multiplies{});
    if (classes == 0 || (!has_batch && batch > 1) ||
        std::ssize(each) - std::ranges::count(each, 1) > 1) {
      std::string sizes;
      for (const std::int64_t size : shape) {
        sizes += std::format("{}{}", sizes.empty() ? "" : ", ", size);
      }
      throw std::runtime_error(std::format(
          "it returns the shape [{}], where a classifier gives [{}, classes]", sizes, batch));
    }
    return {sizeof(float) * classes, classes};
  }

  void reduce(std::span<const OutputTensor> outputs, std::span<std::byte> records,
              const Executor& executor) const override {
    driver::copy(outputs.front().data, records.data(), records.size(), executor);
  }

  [[nodiscard]] bool agree(std::span<const std::byte> found,
                           std::span<const std::byte> expected) const override {
    float largest = 0;
    for (const float score : scores_in(expected)) {
      largest = std::isfinite(score) ? std::max(largest, std::abs(score)) : largest;
    }
    return std::ranges::equal(scores_in(found), scores_in(expected), [&](float one, float other) {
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
Ranking best_classes(std::span<const float> scores, const Card& card, int count, double threshold) {
  const std::vector<double> confidences = confidences_of(scores, card.output);
  std::vector<int> ids(scores.size());
  std::iota(ids.begin(), ids.end(), 0);
  const auto kept = std::span(ids).first(std::min<std::size_t>(count, ids.size()));
  std::ranges::partial_sort(ids, ids.begin() + std::ssize(kept), {},
                            [&](int id) { return std::pair(-scores[id], id); });
  Ranking classes;
  for (const int id : kept) {
    if (threshold == 0 || confidences[id] >= threshold) {
      classes.push_back(
          {id, card.labels.empty() ? std::to_string(id) : card.labels.at(id), confidences[id]});
    }
  }
  return classes;
}

using RankedBoxes = std::vector<std::pair<Box, Ranking>>;

// The classes of the earlier box that overlaps this one most, if any does by much.
Ranking carried_over(const RankedBoxes& earlier, const Box& box) {
  const auto area_of = [](const Box& any) {
    return any.is_empty() ? 0 : 1.0 * any.width() * any.height();
  };
  double best_share = 0.3;  // of the union
  Ranking best;
  for (const auto& [other, classes] : earlier) {
    const double common = area_of(intersection(other, box));
    if (const double share = common / (area_of(other) + area_of(box) - common);
        share > best_share) {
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
    for (std::size_t index = 0; const Subject& subject : frame.subjects) {
      ClassResult result{
          frame.is_skipped ? carried_over(*latest, subject.box) : latest->at(index++).second,
          subject.object ? std::optional(subject.box) : std::nullopt, subject.label};
      if (!result.classes.empty()) {
        scene.add_ranking(subject.object, result.classes);
        post(result, frame, pts);
        all.results.push_back(std::move(result));
      }
    }
    scene.add_results(all);
  }

  void rank(const InferredFrame& frame) const {
    const std::size_t classes = frame.model->loaded->facts.record.classes;
    latest->clear();
    for (const Subject& subject : frame.subjects) {
      const auto scores = scores_in(frame.records).subspan(latest->size() * classes, classes);
      latest->emplace_back(subject.box, best_classes(scores, frame.model->card, top_k, threshold));
    }
  }

  void post(const ClassResult& result, const InferredFrame& frame, GstClockTime pts) const {
    OwnedStructure fields = result.to_structure("cudaclassify");
    gst_structure_set(
        fields.get(), "stream-id", G_TYPE_STRING, frame.stream_id.c_str(), "pts", G_TYPE_UINT64,
        pts, "carried", G_TYPE_BOOLEAN, static_cast<gboolean>(frame.is_skipped), "device",
        G_TYPE_STRING, frame.model->device.c_str(), "model", G_TYPE_STRING,
        valid_utf8(frame.model->path).get(), "batch-size", G_TYPE_INT, frame.batch_size, nullptr);
    gst_element_post_message(element,
                             gst_message_new_element(GST_OBJECT(element), fields.release()));
  }

  GstElement* element;
  int top_k;
  double threshold;
  std::shared_ptr<RankedBoxes> latest;  // for the frames that are skipped
};

struct ClassifySettings : InferenceSettings {
  int top_k = 1;
  double threshold = 0;
};

class Classify : public WithSettings<Inference, ClassifySettings> {
 public:
  static constexpr ElementNames kNames{
      "cudaclassify", "GstCudaClassify", "CUDA image classifier", "Filter/Analyzer/Video/Hardware",
      "Classifies frames or boxes with a PyTorch model, and passes the video on untouched"};

  static void declare(Properties<Settings>& table) {
    table.inherit<InferenceSettings>(inference_properties());
    table.number("top-k", &Settings::top_k, 1, 1000, "How many classes a result holds at most");
    table.number("threshold", &Settings::threshold, 0, 1, "The least confidence that is reported");
  }

 protected:
  [[nodiscard]] const Task& task() const override {
    static const Task& the_task = *new ClassifyTask;  // a model may still run as the process ends
    return the_task;
  }

  RecordWriter record_writer() override {
    return ClassWriter{element(), settings().top_k, settings().threshold, latest_};
  }

 private:
  std::shared_ptr<RankedBoxes> latest_ = std::make_shared<RankedBoxes>();
};

}  // namespace

bool register_classify(GstPlugin* plugin) { return register_element<Classify>(plugin); }

}  // namespace cudavision
