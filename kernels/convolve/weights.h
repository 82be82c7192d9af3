// The weights of a convolution, and the forms of them that its methods use.
#pragma once

#include <vector>

namespace cudavision {

inline constexpr int kMaxWeightsSide = 129;
inline constexpr double kMaxWeight = 1e6;

// The one at (width / 2, height / 2) lies on the pixel that is being made.
struct Weights {
  int width = 1;
  int height = 1;
  std::vector<double> values{1};  // row by row

  [[nodiscard]] double at(int x, int y) const { return values[y * width + x]; }
  [[nodiscard]] double& at(int x, int y) { return values[y * width + x]; }
  [[nodiscard]] double sum() const;
  // The sum of their magnitudes.
  [[nodiscard]] double gain() const;

  bool operator==(const Weights&) const = default;
};

// These throw std::invalid_argument, naming the cause.
void check_weights_size(long long width, long long height);
void validate(const Weights& weights);
Weights normalized(Weights weights);

// The weights that do the same on a plane with that subsampling: as if each of its samples were
// repeated, convolved and averaged again. Both their sides are odd, and no longer than need be.
Weights for_plane(const Weights& weights, int shift_x, int shift_y);

// Weights that are the product of a column and a row.
struct SeparableTerm {
  std::vector<double> down;
  std::vector<double> across;
};

// Terms whose sum differs from the weights by magnitudes that add up to `tolerance` at most. None,
// if that takes more than `most_terms`.
std::vector<SeparableTerm> separate(const Weights& weights, double tolerance, int most_terms);

}  // namespace cudavision
