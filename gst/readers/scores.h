// Which of a classifier's outputs holds its scores, and what kind of scores they are.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace cudavision {

struct OutputForm {
  enum class Numbers : std::uint8_t { kReal, kWhole, kOther };

  std::string name;  // if it has one
  Numbers numbers;
  std::vector<std::int64_t> shape;
};

// These throw std::invalid_argument, with words that complete 'The model ...'.
std::size_t choose_scores(std::span<const OutputForm> outputs);
// From what a model that is said to give logits has given for two unlike inputs, one after the
// other.
bool are_probabilities_already(std::span<const float> scores);

}  // namespace cudavision
