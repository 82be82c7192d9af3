#include "classify/scores.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

namespace cudavision {
namespace {

std::vector<double> confidences_of(std::span<const float> scores, ScoreKind kind) {
  std::vector<double> values(scores.begin(), scores.end());
  if (kind == ScoreKind::kLogits && values.size() == 1) {
    values[0] = 1 / (1 + std::exp(-values[0]));  // a softmax of one class would always be 1
  } else if (kind == ScoreKind::kLogits) {
    const double largest = std::ranges::max(values);
    double total = 0;
    for (double& value : values) {
      value = std::exp(value - largest);
      total += value;
    }
    for (double& value : values) {
      value /= total;
    }
  }
  if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) {
    throw std::runtime_error(
        "The model's scores hold NaN or infinity. Check its weights, its precision, and the mean "
        "and std of its input.");
  }
  return values;
}

}  // namespace

std::vector<RankedClass> best_classes(std::span<const float> scores, const Card& card, int count,
                                      double threshold) {
  const std::vector<double> confidences = confidences_of(scores, card.output);
  std::vector<int> ids(scores.size());
  std::iota(ids.begin(), ids.end(), 0);
  const auto kept = std::span(ids).first(std::min<std::size_t>(count, ids.size()));
  std::ranges::partial_sort(ids, ids.begin() + std::ssize(kept), {},
                            [&](int id) { return std::pair(-scores[id], id); });
  std::vector<RankedClass> classes;
  for (const int id : kept) {
    if (threshold == 0 || confidences[id] >= threshold) {
      classes.push_back(
          {id, card.labels.empty() ? std::to_string(id) : card.labels.at(id), confidences[id]});
    }
  }
  return classes;
}

}  // namespace cudavision
