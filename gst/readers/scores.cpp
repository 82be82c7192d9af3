#include "readers/scores.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <numeric>
#include <stdexcept>

#include "readers/regex.h"

namespace cudavision {
namespace {

constexpr const char* kGivesTheClass =
    "returns the class, and not a score for each class. Export it without its last step, such as "
    "argmax, max or topk.";

const OutputForm& with_the_name_of_scores(const std::vector<const OutputForm*>& outputs) {
  static const Regex others("(?i)aux|feat|embed|hidden|pool");
  static const std::array best_first{
      Regex("(?i)^(logits?|scores?|probs?|probabilities)$"), Regex("(?i)logit|score|prob"),
      Regex("(?i)^(out|pred|(cls|class|classes)$)"), Regex(R"(^\d+$)")};
  std::vector<const OutputForm*> possible = outputs;
  std::erase_if(possible,
                [](const OutputForm* output) { return !others.find(output->name).empty(); });
  if (possible.size() == 1) {
    return *possible.front();
  }
  for (const Regex& name : best_first) {
    for (const OutputForm* output : possible) {
      if (!name.find(output->name).empty()) {
        return *output;
      }
    }
  }
  throw std::invalid_argument(std::format(
      R"(returns "{:.40}" and "{:.40}", and does not tell which holds its scores. Call that one "logits", or return it alone.)",
      outputs[0]->name, outputs[1]->name));
}

}  // namespace

std::size_t choose_scores(std::span<const OutputForm> outputs) {
  using enum OutputForm::Numbers;
  std::vector<const OutputForm*> real;
  for (const OutputForm& output : outputs) {
    if (output.name == "boxes" || output.name == "dets" || output.name == "bbox_8") {
      throw std::invalid_argument("is a detector. Give it to cudadetect.");
    }
    if (output.numbers == kReal) {
      real.push_back(&output);
    }
  }
  if (real.empty()) {
    throw std::invalid_argument(outputs.empty() ? "returns no tensor of scores." : kGivesTheClass);
  }
  const OutputForm& scores =
      real.size() == 1 || real[0]->name.empty() ? *real[0] : with_the_name_of_scores(real);
  // Then they are the scores of those classes only.
  if (std::ranges::any_of(outputs, [&](const OutputForm& other) {
        return other.numbers == kWhole && other.shape == scores.shape;
      })) {
    throw std::invalid_argument(
        std::format("{} If it does score every class, return those scores alone.", kGivesTheClass));
  }
  return &scores - outputs.data();
}

bool are_probabilities_already(std::span<const float> scores) {
  constexpr double kErrorInHalf = 5e-3;
  const std::size_t classes = scores.size() / 2;
  if (!std::ranges::all_of(scores, [](float score) { return score >= 0; })) {
    return false;
  }
  if (classes == 1 && scores[0] == std::floor(scores[0]) && scores[1] == std::floor(scores[1])) {
    throw std::invalid_argument(std::format(
        "{} If its one number is a probability, set `output` to that.", kGivesTheClass));
  }
  const auto sums_to_one = [](std::span<const float> some) {
    return std::abs(std::accumulate(some.begin(), some.end(), 0.0) - 1) < kErrorInHalf;
  };
  return classes > 1 && sums_to_one(scores.first(classes)) && sums_to_one(scores.last(classes));
}

}  // namespace cudavision
