// A number of about 46 bits, as the sum of two floats.
//
// It stands in for double on a GPU. An operation takes 6 to 11 float instructions, whereas most
// GPUs take as long over one double instruction as over 32 or 64 of those.
#pragma once

#include <cmath>

#include "core/portable.h"

namespace cudavision {

struct FloatPair {
  float high = 0;
  float low = 0;  // at most half a unit in the last place of `high`

  constexpr FloatPair() = default;
  // Implicit, so that formulas can have whole constants.
  CUDAVISION_PORTABLE constexpr FloatPair(int whole) : high(static_cast<float>(whole)) {}
  CUDAVISION_PORTABLE constexpr explicit FloatPair(float value) : high(value) {}
  CUDAVISION_PORTABLE constexpr explicit FloatPair(double value)
      : high(static_cast<float>(value)), low(static_cast<float>(value - high)) {}

  CUDAVISION_PORTABLE friend FloatPair operator+(FloatPair a, FloatPair b) {
    const float sum = a.high + b.high;
    const float of_b = sum - a.high;
    const float lost = (a.high - (sum - of_b)) + (b.high - of_b);
    return settled(sum, lost + (a.low + b.low));
  }

  CUDAVISION_PORTABLE friend FloatPair operator-(FloatPair a, FloatPair b) {
    b.high = -b.high;
    b.low = -b.low;
    return a + b;
  }

  CUDAVISION_PORTABLE friend FloatPair operator*(FloatPair a, FloatPair b) {
    // A compiler could fuse a plain product with the sum that follows, and so not round it.
    const float product = fmaf(a.high, b.high, 0);
    const float lost = fmaf(a.high, b.high, -product);
    return settled(product, fmaf(a.high, b.low, fmaf(a.low, b.high, lost)));
  }

  CUDAVISION_PORTABLE friend bool operator<(FloatPair a, FloatPair b) {
    return a.high < b.high || (a.high == b.high && a.low < b.low);
  }
  CUDAVISION_PORTABLE friend bool operator>(FloatPair a, FloatPair b) { return b < a; }

  // These two improve on float's result by a step of Newton's method.
  CUDAVISION_PORTABLE friend FloatPair quick_reciprocal(FloatPair value) {
    const float guess = quick_reciprocal(value.high);
    return settled(guess, guess * fmaf(-guess, value.low, fmaf(-guess, value.high, 1)));
  }

  // For a value above 0.
  CUDAVISION_PORTABLE friend FloatPair quick_sqrt(FloatPair value) {
    const float guess = quick_sqrt(value.high);
    const float missing = fmaf(-guess, guess, value.high) + value.low;
    return settled(guess, missing * quick_reciprocal(2 * guess));
  }

 private:
  CUDAVISION_PORTABLE static FloatPair settled(float large, float small) {
    FloatPair pair(large + small);
    pair.low = small - (pair.high - large);
    return pair;
  }
};

}  // namespace cudavision
