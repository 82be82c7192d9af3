// The card inside a model file: all that cudaclassify needs to know besides the network.
// docs/models.md defines the format.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tensor/chain.h"

namespace cudavision {

inline constexpr const char* kCardFileName = "cudavision.json";

enum class ScoreKind : std::uint8_t { kLogits, kProbabilities };
Choices score_choices();

struct Card {
  PreprocessParams input;
  tensor::Chain filters;
  ScoreKind output = ScoreKind::kLogits;
  std::vector<std::string> labels;  // none if the classes have no names
};

// Throws std::invalid_argument, with the cause.
Card parse_card(const std::string& text);

}  // namespace cudavision
