// The CPU's three ways to the weighted sums of a part of a plane.
#pragma once

#include <memory>

#include "convolve/convolve.h"

namespace cudavision::cpu {

// Floats, with their channels interleaved. A source is larger than its sums by the reach of the
// weights on every side.
struct FloatPatch {
  // Rows are read and written in runs of so many floats, so each has that much room past its end.
  static constexpr int kRun = 64;

  float* data;
  int width;
  int height;
  int channels;

  [[nodiscard]] int row_samples() const { return width * channels; }
  // An odd number of cache lines, so that the rows of a column do not evict each other.
  [[nodiscard]] int pitch() const { return round_up(row_samples() + kRun, 32) + 16; }
  [[nodiscard]] float* row(int y) const { return data + y * pitch(); }
  // A fourth channel is alpha, whose sums may be anything.
  [[nodiscard]] int colors() const { return smaller(channels, 3); }
};

// What one instruction works on.
template <class Real>
struct Simd {
  static constexpr int kLanes = 32 / sizeof(Real);
  using Vector [[gnu::vector_size(kLanes * sizeof(Real))]] = Real;
};

// One product for each weight that is not 0.
void sum_directly(const FloatPatch& source, const PlaneConvolution& plan, const FloatPatch& sums);

// Down the columns and then along the rows, for each of the plan's terms.
void sum_by_terms(const FloatPatch& source, const PlaneConvolution& plan, const FloatPatch& sums);

// The FFT takes the left and the right half of a source as the two parts of a complex tile.
struct FftTile {
  static constexpr int kLongestSide = 256;  // a longer one leaves the caches

  int width = 0;
  int height = 0;
  bool in_double = false;

  // The smallest one for sums of that size.
  static FftTile covering(int width, int height, const Weights& weights, bool in_double);

  bool operator==(const FftTile&) const = default;
};

// Is made only if the plan's last one was for another tile or other weights.
std::shared_ptr<const Spectrum> spectrum_of(const PlaneConvolution& plan, const FftTile& tile);

// The source must be finite, as each of its samples reaches all the sums.
void sum_by_fft(const FloatPatch& source, const Spectrum& spectrum, double bias,
                const FloatPatch& sums);

}  // namespace cudavision::cpu
