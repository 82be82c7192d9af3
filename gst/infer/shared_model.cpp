#include "infer/shared_model.h"

#include <algorithm>
#include <filesystem>
#include <format>
#include <tuple>

#include "detect/outputs.h"
#include "readers/labels.h"

namespace cudavision {
namespace {

constexpr int kUsualMostBatch = 32;

// A file that has been replaced is another model.
auto identity_of(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code loading_will_tell;
  const fs::path real = fs::canonical(path, loading_will_tell);
  return std::tuple(real.empty() ? path : real.string(),
                    fs::last_write_time(path, loading_will_tell),
                    fs::file_size(path, loading_will_tell));
}

std::shared_ptr<LoadedModel> load_once(const ModelRequest& request, const Task& task,
                                       const CardProperties& properties, int most_batch) {
  const std::tuple key(identity_of(request.path), &task, request.cuda_device, request.precision,
                       request.provider, properties.input_width, properties.input_height,
                       properties.head, properties.fit);
  static std::mutex mutex;
  static std::map<std::remove_const_t<decltype(key)>, std::weak_ptr<LoadedModel>> models;
  const std::scoped_lock lock(mutex);
  std::erase_if(models, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<LoadedModel> loaded = models[key].lock();
  if (!loaded) {
    loaded = std::make_shared<LoadedModel>(request, task, properties, most_batch);
    models[key] = loaded;
  }
  return loaded;
}

void check_label_count(const Card& card, std::size_t outputs, const ModelSettings& settings,
                       bool has_card) {
  const std::vector<std::string>& labels = card.labels;
  const bool is_no_and_yes = !card.detector && outputs == 1 && labels.size() == 2;
  if (labels.size() == outputs || is_no_and_yes) {
    return;
  }
  if (settings.labels.empty() && !has_card) {
    throw model_error(settings.model,
                      std::format("has {} labels, but gives {} classes as it is read. Check `{}`.",
                                  labels.size(), outputs, card.detector ? "head" : "labels"));
  }
  throw std::invalid_argument(std::format(
      "{} has {} labels, but the model \"{}\" has {} {}. Set `labels` to a file with one for "
      "each {}, in order.{}",
      settings.labels.empty() ? "The card" : std::format("The file \"{}\"", settings.labels),
      labels.size(), settings.model, outputs, card.detector ? "classes" : "outputs",
      card.detector ? "class" : "output",
      labels.size() == outputs + 1
          ? std::format(" If the first, \"{:.40}\", is a heading or a background class, remove it.",
                        labels.front())
          : ""));
}

}  // namespace

LoadedModel::LoadedModel(const ModelRequest& request, const Task& task,
                         const CardProperties& properties, int most_batch)
    : batcher([=, this, &task]() -> Batcher::Worker {
        const auto model = std::make_shared<Model>(request, task, properties, most_batch);
        facts = model->facts();
        return {static_cast<std::size_t>(facts.most_batch),
                facts.evidence.file.batch ? SIZE_MAX : Model::kMostPixels,
                std::bind_front(&Model::start, model), facts.uses_graphs, model->batch_step()};
      }) {}

SharedModel::SharedModel(const Task& task, const ModelSettings& settings,
                         std::optional<int> cuda_device, int batch_size, GstDebugCategory* log)
    : path(settings.model) {
  // What is quick to check comes before the seconds that a model takes to load.
  static_cast<void>(task.describe({}, settings));
  if (path.empty()) {
    throw std::invalid_argument(std::format("No model is set. {}", task.how_to_get_a_model()));
  }
  std::optional<std::vector<std::string>> labels;
  if (!settings.labels.empty()) {
    labels = read_labels(settings.labels);
  }
  loaded = load_once({path, cuda_device, settings.precision, settings.provider, log}, task,
                     settings, std::max(batch_size, kUsualMostBatch));
  loaded->batcher.wait_until_loaded();
  const ModelFacts& facts = loaded->facts;
  Description description = task.describe(facts.evidence, settings);
  card = std::move(description.card);
  origin = description.origin;
  // A model that gives each box's class tells their number only by its own labels.
  const std::size_t classes = facts.record.classes > 0 ? facts.record.classes : card.labels.size();
  if (labels) {
    card.labels = std::move(*labels);
  }
  for (std::string& label : card.labels) {
    label = valid_utf8(label).get();  // an escape in a file can stand for what is no character
  }
  if (!card.labels.empty() && classes > 0) {
    check_label_count(card, classes, settings, facts.evidence.card.has_value());
  }
  if (card.detector) {
    std::vector<std::string> all(!card.labels.empty() ? card.labels.size()
                                 : classes > 0        ? classes
                                                      : detect::kMostClasses);
    std::ranges::generate(all, [&, id = 0]() mutable { return label_of(id++); });
    possible_labels = std::make_shared<const std::vector<std::string>>(std::move(all));
  }
  device = cuda_device && facts.is_on_gpu ? std::format("cuda:{}", *cuda_device) : "cpu";

  warnings = facts.warnings;
  warnings.insert(warnings.end(), description.warnings.begin(), description.warnings.end());
  if (batch_size > facts.most_batch) {
    warnings.push_back(std::format("batch-size is {}, but this model runs with at most {}.",
                                   batch_size, facts.most_batch));
  }
  if (facts.most_batch == 1 && facts.record.allows_graphs &&
      (facts.evidence.file.batch || card.detector)) {
    advice =
        "The model takes a batch of 1 only. For many streams or tiles, a faster one comes from "
        "`yolo export format=onnx dynamic=True half=True nms=False`, or from `cudavision export`.";
  }
}

std::string SharedModel::label_of(int class_id) const {
  if (card.labels.empty()) {
    return std::to_string(class_id);
  }
  if (class_id >= std::ssize(card.labels)) {
    throw model_error(path, std::format("gives the class {}, but has only {} labels. Set `labels` "
                                        "to a file with one for each class, from 0.",
                                        class_id, card.labels.size()));
  }
  return card.labels[class_id];
}

}  // namespace cudavision
