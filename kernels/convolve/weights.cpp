#include "convolve/weights.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <numeric>
#include <stdexcept>

namespace cudavision {

double Weights::sum() const { return std::accumulate(values.begin(), values.end(), 0.0); }

double Weights::gain() const {
  return std::accumulate(values.begin(), values.end(), 0.0,
                         [](double total, double value) { return total + std::abs(value); });
}

void check_weights_size(long long width, long long height) {
  if (width < 1 || height < 1) {
    throw std::invalid_argument("There are no weights.");
  }
  if (width > kMaxWeightsSide || height > kMaxWeightsSide) {
    throw std::invalid_argument(
        std::format("The weights have {} rows of {}, but neither side may be longer than {}.",
                    height, width, kMaxWeightsSide));
  }
}

void validate(const Weights& weights) {
  check_weights_size(weights.width, weights.height);
  if (std::ssize(weights.values) != std::ptrdiff_t{weights.width} * weights.height) {
    throw std::invalid_argument(std::format("{} weights do not make {} rows of {}.",
                                            weights.values.size(), weights.height, weights.width));
  }
  for (int y = 0; y < weights.height; ++y) {
    for (int x = 0; x < weights.width; ++x) {
      if (const double value = weights.at(x, y); !(std::abs(value) <= kMaxWeight)) {
        throw std::invalid_argument(std::format(
            "The weight in row {}, column {} is {}, but must be a number from {:.0f} to {:.0f}.",
            y + 1, x + 1, std::isnan(value) ? "NaN" : std::format("{}", value), -kMaxWeight,
            kMaxWeight));
      }
    }
  }
}

Weights normalized(Weights weights) {
  // Weights that were meant to sum to 0 seldom do so exactly once they have been stored.
  const double sum = weights.sum();
  if (std::abs(sum) <= weights.gain() / kMaxWeight) {
    throw std::invalid_argument(
        "normalize divides the weights by their sum, but they sum to 0, as those of an edge "
        "detector do. Leave normalize off.");
  }
  for (double& value : weights.values) {
    value /= sum;
  }
  return weights;
}

Weights for_plane(const Weights& weights, int shift_x, int shift_y) {
  // Calls body(dx, dy, share) for the plane's samples that each weight falls on.
  const auto for_each_share = [&](const auto& body) {
    const int phases = 1 << (shift_x + shift_y);
    for (int y = 0; y < weights.height; ++y) {
      for (int x = 0; x < weights.width; ++x) {
        for (int phase = 0; phase < phases && weights.at(x, y) != 0; ++phase) {
          body((x - weights.width / 2 + phase % (1 << shift_x)) >> shift_x,
               (y - weights.height / 2 + (phase >> shift_x)) >> shift_y, weights.at(x, y) / phases);
        }
      }
    }
  };
  int reach_x = 0;
  int reach_y = 0;
  for_each_share([&](int dx, int dy, double /*share*/) {
    reach_x = std::max(reach_x, std::abs(dx));
    reach_y = std::max(reach_y, std::abs(dy));
  });
  Weights folded{2 * reach_x + 1, 2 * reach_y + 1, {}};
  folded.values.resize(std::size_t{1} * folded.width * folded.height);
  for_each_share(
      [&](int dx, int dy, double share) { folded.at(reach_x + dx, reach_y + dy) += share; });
  return folded;
}

// Gaussian elimination about the largest weight that is left. It ends after as many steps as the
// rank, and unlike a singular value decomposition costs little where it gives up.
std::vector<SeparableTerm> separate(const Weights& weights, double tolerance, int most_terms) {
  std::vector<SeparableTerm> terms;
  for (Weights rest = weights; rest.gain() > tolerance;) {
    if (std::ssize(terms) == most_terms) {
      return {};
    }
    const auto largest =
        std::ranges::max_element(rest.values, {}, [](double value) { return std::abs(value); });
    const auto pivot = static_cast<int>(largest - rest.values.begin());
    SeparableTerm& term = terms.emplace_back();
    for (int y = 0; y < rest.height; ++y) {
      term.down.push_back(rest.at(pivot % rest.width, y) / *largest);
    }
    for (int x = 0; x < rest.width; ++x) {
      term.across.push_back(rest.at(x, pivot / rest.width));
    }
    for (int y = 0; y < rest.height; ++y) {
      for (int x = 0; x < rest.width; ++x) {
        rest.at(x, y) -= term.down[y] * term.across[x];
      }
    }
  }
  return terms;
}

}  // namespace cudavision
