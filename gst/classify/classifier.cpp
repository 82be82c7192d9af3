#include "classify/classifier.h"

#include <filesystem>
#include <format>
#include <tuple>

#include "classify/labels.h"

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

std::unique_ptr<Model> load_and_warm_up(const ModelRequest& request, PreprocessParams input,
                                        int most_batch) {
  std::unique_ptr<Model> model = load_model(request);
  if (const std::string& card = model->facts().card; !card.empty()) {
    input = parse_card(card, request.path).input;
  }
  model->warm_up(input.width, input.height, most_batch);
  return model;
}

std::shared_ptr<Batcher> shared_batcher(const ModelRequest& request, const PreprocessParams& input,
                                        int most_batch) {
  const std::tuple key(identity_of(request.path), request.cuda_device, request.precision,
                       input.width, input.height);
  static std::mutex mutex;
  static std::map<std::remove_const_t<decltype(key)>, std::weak_ptr<Batcher>> batchers;
  const std::scoped_lock lock(mutex);
  std::erase_if(batchers, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<Batcher> batcher = batchers[key].lock();
  if (!batcher) {
    batcher =
        std::make_shared<Batcher>([=] { return load_and_warm_up(request, input, most_batch); });
    batchers[key] = batcher;
  }
  return batcher;
}

void check_label_count(const std::vector<std::string>& labels, std::size_t outputs,
                       const Recipe& recipe) {
  if (labels.size() == outputs) {
    return;
  }
  throw std::invalid_argument(std::format(
      "{} has {} labels, but the model \"{}\" has {} outputs. Set `labels` to a file with one for "
      "each output, in order.{}",
      recipe.labels.empty() ? "The card" : std::format("The file \"{}\"", recipe.labels),
      labels.size(), recipe.model, outputs,
      labels.size() == outputs + 1
          ? std::format(" If the first, \"{:.40}\", is a heading or a background class, remove it.",
                        labels.front())
          : ""));
}

}  // namespace

Classifier::Classifier(const Recipe& recipe, std::optional<int> cuda_device, int batch_size)
    : card(recipe.to_card()), path(recipe.model) {
  if (path.empty()) {
    throw std::invalid_argument(
        "No model is set. Make one with `cudavision export timm/resnet18.a1_in1k -o model.pt`, "
        "and set model=model.pt.");
  }
  // What is quick to check comes before the seconds that a model takes to load.
  std::optional<std::vector<std::string>> labels;
  if (!recipe.labels.empty()) {
    labels = read_labels(recipe.labels);
  }
  batcher = shared_batcher({path, cuda_device, recipe.precision}, card.input,
                           std::max(batch_size, kUsualMostBatch));
  const ModelFacts& facts = batcher->facts();
  if (!facts.card.empty()) {
    card = parse_card(facts.card, path);
  }
  if (labels) {
    card.labels = std::move(*labels);
  }
  if (labels || !card.labels.empty()) {
    check_label_count(card.labels, facts.classes, recipe);
  }
  device = cuda_device && facts.is_on_gpu ? std::format("cuda:{}", *cuda_device) : "cpu";

  const auto warn_if = [&](bool condition, const std::string& text) {
    if (condition) {
      warnings.push_back(text);
    }
  };
  warn_if(!facts.card.empty() && static_cast<const CardProperties&>(recipe) != CardProperties{},
          "The model has a card, which holds over input-width, input-height, resize, mean, std and "
          "output.");
  warn_if(cuda_device && !facts.is_on_gpu,
          "The model runs on the CPU, because this libtorch has no CUDA that works here. Build "
          "against a CUDA build of PyTorch.");
  warn_if(facts.is_package && recipe.precision != Precision::kAuto,
          "A package keeps the precision that it was compiled with. Give --precision to "
          "`cudavision export` instead.");
  warn_if(batch_size > facts.most_batch,
          std::format("batch-size is {}, but this model runs with at most {}.", batch_size,
                      facts.most_batch));
}

}  // namespace cudavision
