// Which of the GPU's methods convolves a plane, and how its weights lie in the table.
#pragma once

#include <cstddef>
#include <cstdint>

#include "convolve/weights.h"
#include "gaussian/gaussian.h"

namespace cudavision {

struct Convolution;

enum class GpuMethod : std::uint8_t {
  kBlur,       // the Gaussian's kernels, which take any symmetric taps
  kRegisters,  // the weights are the kernel's arguments
  kTerms,      // the table has each term's column and then its row, in floats
  kMatrix,     // the table has Diagonals, by pass, square and row of the weights
  kFloats,     // the table has the weights in floats, column by column
};

inline constexpr int kMaxRegisterSide = 5;

struct GpuPlan {
  GpuMethod method = GpuMethod::kFloats;
  std::size_t table_offset = 0;
  PlaneBlur blur{};
  // The matrix units take halves: the weights times `scale`. A second pass adds what those missed,
  // for as many of the first rows as the tolerance calls for.
  int refined_rows = 0;
  double scale = 1;
  double weights_sum = 0;

  [[nodiscard]] int passes() const { return refined_rows > 0 ? 2 : 1; }
};

// A row of weights is a banded matrix, which is cut into squares. Each square is constant along its
// diagonals, and a thread takes two neighbours at once.
struct alignas(128) Diagonals {
  static constexpr int kSide = 16;
  static constexpr int kMain = kSide - 1;
  std::array<std::array<std::uint16_t, 2>, 2 * kSide> pairs;

  CUDAVISION_PORTABLE static constexpr int squares_for(int weights_width) {
    return divide_up(weights_width + kSide - 1, kSide);
  }
};

// One for each plane.
std::vector<GpuPlan> plan_for_gpu(const Convolution& convolution, const Image& shape);

}  // namespace cudavision
