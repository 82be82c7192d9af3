// The properties of every element that runs a model.
#pragma once

#include <string>

#include "common/property.h"
#include "infer/runtime.h"
#include "readers/card.h"

namespace cudavision {

// Stands in for the card of a model that has none. Each element offers those of its task. A size of
// 0, an empty text and a padding of -1 leave the choice to the task.
struct CardProperties {
  int input_width = 0;
  int input_height = 0;
  std::string mean;
  std::string std;
  // Of a classifier.
  Resize resize = Resize::kCrop;
  ScoreKind output = ScoreKind::kLogits;
  // Of a detector.
  Head head = Head::kAuto;
  Fit fit = Fit::kAuto;
  Channels channels = Channels::kAuto;
  int padding = -1;

  bool operator==(const CardProperties&) const = default;
};

// "0.5" or "0.485, 0.456, 0.406", also in the brackets of a Python list or tuple.
std::array<double, 3> parse_channels(const char* property, const std::string& text);

// All that decides which model runs, and what its outputs mean.
struct ModelSettings : CardProperties {
  std::string model;
  unsigned model_sets = 0;  // so that setting the same path reads a replaced file
  std::string labels;
  Precision precision = Precision::kAuto;
  Provider provider = Provider::kCuda;

  bool operator==(const ModelSettings&) const = default;
};

struct InferenceSettings : ModelSettings {
  std::string stream_id;
  std::string dump_inputs;
  int interval = 1;
  int batch_size = 0;
  double batch_timeout = 10;  // milliseconds
};

// All but the CardProperties.
std::vector<Property> inference_properties();

}  // namespace cudavision
