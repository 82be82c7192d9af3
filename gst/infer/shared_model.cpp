#include "infer/shared_model.h"

#include <filesystem>
#include <format>
#include <tuple>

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
                                       const PreprocessParams& input, int most_batch) {
  const std::tuple key(identity_of(request.path), &task, request.cuda_device, request.precision,
                       input.width, input.height);
  static std::mutex mutex;
  static std::map<std::remove_const_t<decltype(key)>, std::weak_ptr<LoadedModel>> models;
  const std::scoped_lock lock(mutex);
  std::erase_if(models, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<LoadedModel> loaded = models[key].lock();
  if (!loaded) {
    loaded = std::make_shared<LoadedModel>(request, task, input, most_batch);
    models[key] = loaded;
  }
  return loaded;
}

void check_label_count(const std::vector<std::string>& labels, std::size_t outputs,
                       const ModelSettings& settings) {
  if (labels.size() == outputs) {
    return;
  }
  throw std::invalid_argument(std::format(
      "{} has {} labels, but the model \"{}\" has {} outputs. Set `labels` to a file with one for "
      "each output, in order.{}",
      settings.labels.empty() ? "The card" : std::format("The file \"{}\"", settings.labels),
      labels.size(), settings.model, outputs,
      labels.size() == outputs + 1
          ? std::format(" If the first, \"{:.40}\", is a heading or a background class, remove it.",
                        labels.front())
          : ""));
}

}  // namespace

LoadedModel::LoadedModel(const ModelRequest& request, const Task& task,
                         const PreprocessParams& input, int most_batch)
    : batcher([=, this, &task]() -> Batcher::Worker {
        const auto model = std::make_shared<Model>(request, task, input, most_batch);
        facts = model->facts();
        return {static_cast<std::size_t>(facts.most_batch), std::bind_front(&Model::run, model)};
      }) {}

SharedModel::SharedModel(const Task& task, const ModelSettings& settings,
                         std::optional<int> cuda_device, int batch_size, GstDebugCategory* log)
    : card(settings.to_card()), path(settings.model) {
  if (path.empty()) {
    throw std::invalid_argument(
        "No model is set. Make one with `cudavision export timm/resnet18.a1_in1k -o model.pt`, "
        "and set model=model.pt.");
  }
  // What is quick to check comes before the seconds that a model takes to load.
  std::optional<std::vector<std::string>> labels;
  if (!settings.labels.empty()) {
    labels = read_labels(settings.labels);
  }
  loaded = load_once({path, cuda_device, settings.precision, log}, task, card.input,
                     std::max(batch_size, kUsualMostBatch));
  loaded->batcher.wait_until_loaded();
  const ModelFacts& facts = loaded->facts;
  card = facts.card.value_or(card);
  if (labels) {
    card.labels = std::move(*labels);
  }
  if (labels || !card.labels.empty()) {
    check_label_count(card.labels, facts.record.classes, settings);
  }
  device = cuda_device && facts.is_on_gpu ? std::format("cuda:{}", *cuda_device) : "cpu";

  warnings = facts.warnings;
  if (facts.card && static_cast<const CardProperties&>(settings) != CardProperties{}) {
    warnings.emplace_back(
        "The model has a card, which holds over input-width, input-height, resize, mean, std and "
        "output.");
  }
  if (batch_size > facts.most_batch) {
    warnings.push_back(std::format("batch-size is {}, but this model runs with at most {}.",
                                   batch_size, facts.most_batch));
  }
}

}  // namespace cudavision
