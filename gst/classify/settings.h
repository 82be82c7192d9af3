// cudaclassify's properties.
#pragma once

#include <string>

#include "classify/card.h"
#include "common/property.h"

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

struct ClassifySettings : CardProperties {
  std::string model;
  std::string labels;
  std::string stream_id;
  int top_k = 1;
  double threshold = 0;
};

void declare_properties(Properties<ClassifySettings>& table);

}  // namespace cudavision
