#include "infer/tasks/classify/task.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <numeric>

#include "readers/ultralytics.h"

namespace cudavision {
namespace {

template <class Body>
auto blaming(const std::string& path, const Body& body) {
  try {
    return body();
  } catch (const std::invalid_argument& problem) {
    throw model_error(path, problem.what());
  }
}

Description without_a_card(const Evidence& model, CardProperties given,
                           const UltralyticsExport& said) {
  const CardProperties usual = usual_classifier();
  Size size{given.input_width, given.input_height};
  const char* origin = "the properties";
  const bool is_from_ultralytics = said.task == "classify";
  if (is_from_ultralytics && given.mean == usual.mean && given.std == usual.std) {
    given.mean = "0";
    given.std = "1";
  }
  if (model.file.input) {
    size = *model.file.input;
    origin = "the file";
  } else if (is_from_ultralytics && said.input &&
             size == Size{usual.input_width, usual.input_height}) {
    size = *said.input;
    origin = "its metadata";
  }
  const Card card{.input = {.width = size.width,
                            .height = size.height,
                            .resize = given.resize,
                            .mean = parse_channels("mean", given.mean),
                            .std = parse_channels("std", given.std)},
                  .output = given.output,
                  .labels = is_from_ultralytics ? said.labels : std::vector<std::string>{}};
  validate(card.input);
  return {card, origin};
}

class ClassifyTask : public Task {
 public:
  [[nodiscard]] const char* how_to_get_a_model() const override {
    return "Make one with `cudavision export timm/resnet18.a1_in1k -o model.pt`, and set "
           "model=model.pt.";
  }

  [[nodiscard]] WantedOutputs wanted_outputs(const std::string& path) const override {
    return {.most = 32, .choose = [path](std::span<const OutputForm> outputs) {
              return blaming(path, [&] { return choose_scores(outputs); });
            }};
  }

  [[nodiscard]] Description describe(const Evidence& model,
                                     const CardProperties& properties) const override {
    const UltralyticsExport said = read_ultralytics(model.file.metadata, model.path);
    // The first output of some would pass for scores.
    if (model.card ? model.card->detector.has_value()
                   : !said.task.empty() && said.task != "classify") {
      throw model_error(model.path, "is a detector. Give it to cudadetect.");
    }
    Description described =
        model.card ? Description{*model.card, "its card"} : without_a_card(model, properties, said);
    if (model.card && properties != usual_classifier()) {
      described.warnings.emplace_back(
          "The model has a card, which holds over input-width, input-height, resize, mean, std "
          "and output.");
    }
    if (ScoreKind& kind = described.card.output;
        kind == ScoreKind::kLogits && !model.probe_records.empty() && blaming(model.path, [&] {
          return are_probabilities_already(records_as<float>(model.probe_records));
        })) {
      kind = ScoreKind::kProbabilities;
    }
    return described;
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

std::vector<double> confidences_of(std::vector<double> values, ScoreKind kind) {
  if (kind == ScoreKind::kLogits) {
    const double largest = std::ranges::max(values);
    double total = 0;
    for (double& value : values) {
      value = std::exp(value - largest);
      total += value;
    }
    for (double& value : values) {
      value /= total;
    }
  } else if (kind == ScoreKind::kMultiLabel) {
    for (double& value : values) {
      value = 1 / (1 + std::exp(-value));
    }
  }
  if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) {
    throw std::runtime_error(
        "The model's scores hold NaN or infinity. Check its weights, its precision, and the mean "
        "and std of its input.");
  }
  return values;
}

}  // namespace

CardProperties usual_classifier() {
  return {.input_width = 224,
          .input_height = 224,
          .mean = "0.485,0.456,0.406",
          .std = "0.229,0.224,0.225"};
}

const Task& classify_task() {
  static const Task& task = *new ClassifyTask;  // a model may still run as the process ends
  return task;
}

Ranking best_classes(std::span<const float> scores, const SharedModel& model, int count,
                     double threshold) {
  std::vector<double> values(scores.begin(), scores.end());
  ScoreKind kind = model.card.output;
  if (values.size() == 1 && kind == ScoreKind::kLogits) {
    kind = ScoreKind::kMultiLabel;  // a softmax of one class would always be 1
  }
  if (values.size() == 1 && model.card.labels.size() == 2) {  // for "no" and "yes"
    values = {(kind == ScoreKind::kProbabilities ? 1 : 0) - values[0], values[0]};
  }
  const std::vector<double> confidences = confidences_of(values, kind);
  std::vector<int> ids(values.size());
  std::iota(ids.begin(), ids.end(), 0);
  const auto kept = std::span(ids).first(std::min<std::size_t>(count, ids.size()));
  std::ranges::partial_sort(ids, ids.begin() + std::ssize(kept), {},
                            [&](int id) { return std::pair(-values[id], id); });
  Ranking classes;
  for (const int id : kept) {
    if (threshold == 0 || confidences[id] >= threshold) {
      classes.push_back({id, model.label_of(id), confidences[id]});
    }
  }
  return classes;
}

}  // namespace cudavision
