// The properties of every element that runs a model.
#pragma once

#include <string>

#include "common/property.h"
#include "infer/runtime.h"
#include "readers/card.h"

namespace cudavision {

// Stands in for the card of a model that has none.
struct CardProperties {
  int input_width = 224;
  int input_height = 224;
  Resize resize = Resize::kCrop;
  std::string mean = "0.485,0.456,0.406";
  std::string std = "0.229,0.224,0.225";
  ScoreKind output = ScoreKind::kLogits;

  [[nodiscard]] Card to_card() const;
  bool operator==(const CardProperties&) const = default;
};

// All that decides which model runs, and what its outputs mean.
struct ModelSettings : CardProperties {
  std::string model;
  unsigned model_sets = 0;  // so that setting the same path reads a replaced file
  std::string labels;
  Precision precision = Precision::kAuto;

  bool operator==(const ModelSettings&) const = default;
};

struct InferenceSettings : ModelSettings {
  std::string stream_id;
  std::string roi_labels;
  std::string dump_inputs;
  int interval = 1;
  int batch_size = 0;
  double batch_timeout = 10;  // milliseconds
};

std::vector<Property> inference_properties();

}  // namespace cudavision
