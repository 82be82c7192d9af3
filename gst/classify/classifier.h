// A model as one element uses it: a share in the process's only copy, with that element's labels.
#pragma once

#include "classify/batcher.h"
#include "classify/settings.h"

namespace cudavision {

struct Classifier {
  // Loads the model, unless another element already has. That can take seconds.
  Classifier(const Recipe& recipe, std::optional<int> cuda_device, int batch_size);

  std::shared_ptr<Batcher> batcher;
  Card card;
  std::string path;
  std::string device;  // "cpu" or "cuda:0"
  std::vector<std::string> warnings;
};

}  // namespace cudavision
