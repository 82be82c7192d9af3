// A model as one element uses it: a share in the process's only copy, with that element's labels.
#pragma once

#include "infer/batcher.h"
#include "infer/model.h"
#include "infer/settings.h"

namespace cudavision {

struct LoadedModel {
  LoadedModel(const ModelRequest& request, const Task& task, const CardProperties& properties,
              int most_batch);

  ModelFacts facts;  // once the batcher has loaded
  Batcher batcher;   // whose thread has the Model
};

struct SharedModel {
  // Loads the model, unless another element already has. That can take seconds.
  SharedModel(const Task& task, const ModelSettings& settings, std::optional<int> cuda_device,
              int batch_size, GstDebugCategory* log);

  // Its number, if the classes have no names.
  [[nodiscard]] std::string label_of(int class_id) const;

  std::shared_ptr<LoadedModel> loaded;
  Card card;
  // A detector's, or its classes' numbers. Buffers hold these, and must not hold the model.
  std::shared_ptr<const std::vector<std::string>> possible_labels;
  const char* origin;  // of the input's size
  std::string path;
  std::string device;  // "cpu" or "cuda:0"
  std::vector<std::string> warnings;
  std::string advice;
};

}  // namespace cudavision
