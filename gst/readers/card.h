// The card inside a model file: all that an element needs to know besides the network.
// docs/models.md defines the format.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "readers/heads.h"
#include "tensor/chain.h"

namespace cudavision {

inline constexpr const char* kCardFileName = "cudavision.json";

enum class ScoreKind : std::uint8_t { kLogits, kProbabilities, kMultiLabel };
Choices score_choices();

struct DetectorCard {
  Head head = Head::kAuto;
  Fit fit = Fit::kStretch;  // in place of the input's `resize`
  Channels channels = Channels::kRgb;
  int padding = 0;  // its grey, in 0..255
  int classes = 0;  // only where the outputs do not tell, as other channels follow the classes
};

struct Card {
  PreprocessParams input;
  tensor::Chain filters;
  ScoreKind output = ScoreKind::kLogits;
  std::vector<std::string> labels;  // none if the classes have no names
  std::optional<DetectorCard> detector;

  // Then the input's width and height are limits.
  [[nodiscard]] bool takes_any_size() const {
    return detector && (detector->fit == Fit::kShortestSide || detector->fit == Fit::kOwnSize);
  }
};

// Throws std::invalid_argument, with the cause.
Card parse_card(const std::string& text);

}  // namespace cudavision
