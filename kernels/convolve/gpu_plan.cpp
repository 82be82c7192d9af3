#include "convolve/gpu_plan.h"

#include <cuda_fp16.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "convolve/convolve.h"
#include "gaussian/kernels.cuh"

namespace cudavision {
namespace {

// One side of the weights' sums along an axis, less the outer ones that are `negligible` together.
GaussianTaps taps_along(const Weights& weights, bool across, double negligible) {
  std::array<double, GaussianTaps::kMaxRadius + 1> rings{};
  for (int y = 0; y < weights.height; ++y) {
    for (int x = 0; x < weights.width; ++x) {
      rings.at(std::abs(across ? x - weights.width / 2 : y - weights.height / 2)) +=
          std::abs(weights.at(x, y));
    }
  }
  GaussianTaps taps{.radius = (across ? weights.width : weights.height) / 2};
  double dropped = 0;
  while (taps.radius > 0 && dropped + rings.at(taps.radius) < negligible) {
    dropped += rings.at(taps.radius--);
  }
  const double kept = weights.gain() - dropped;
  for (int distance = 0; distance <= taps.radius; ++distance) {
    taps.weights.at(distance) =
        static_cast<float>(rings.at(distance) / kept / (distance == 0 ? 1 : 2));
  }
  return taps;
}

std::optional<PlaneBlur> as_blur(const PlaneConvolution& plan, const Convolution& convolution,
                                 const Plane& plane) {
  const Weights& weights = plan.weights;
  if (plan.terms.size() != 1 || convolution.gamut || plan.low > 0) {
    return std::nullopt;
  }
  const PlaneBlur blur{taps_along(weights, true, plan.tolerance / 5),
                       taps_along(weights, false, plan.tolerance / 5), convolution.border,
                       convolution.samples};
  const bool is_real = convolution.samples != SampleKind::kLevels;
  double error = std::abs(plan.bias) / (is_real ? 1 : plane.max_level);
  for (int y = 0; y < weights.height; ++y) {
    for (int x = 0; x < weights.width; ++x) {
      error += std::abs(weights.at(x, y) -
                        1.0 * blur.horizontal.weights.at(std::abs(x - weights.width / 2)) *
                            blur.vertical.weights.at(std::abs(y - weights.height / 2)));
    }
  }
  const bool keeps_alpha = plane.channels < 4 || blur.radius() <= cuda::kMaxRadiusBesideAlpha;
  return error <= plan.tolerance && keeps_alpha ? std::optional(blur) : std::nullopt;
}

float in_half(double value) { return __half2float(__float2half(static_cast<float>(value))); }

int matrix_steps(const Weights& weights, int refined_rows) {
  return Diagonals::squares_for(weights.width) * (weights.height + refined_rows);
}

// None if the matrix units are not exact enough.
std::optional<GpuPlan> on_matrix_units(const PlaneConvolution& plan, const Plane& plane) {
  constexpr int kMostLevelInHalf = 1023;
  constexpr int kExponentOfLargest = 14;
  // Their sums are cut off, not rounded. Over many steps that adds up in one direction, most of all
  // for an edge detector on a white frame, which this is the share of the largest sum for.
  constexpr double kLossOfStep = 1e-8;
  constexpr double kMostLevelsLost = 0.4;

  const Weights& weights = plan.weights;
  const double largest =
      std::abs(std::ranges::max(weights.values, {}, [](double value) { return std::abs(value); }));
  if (plane.max_level > kMostLevelInHalf || largest < 1 / kMaxWeight / kMaxWeight) {
    return std::nullopt;
  }
  const double scale = std::ldexp(1, kExponentOfLargest - std::ilogb(largest));
  int refined_rows = weights.height;
  for (double error = 0; refined_rows > 0; --refined_rows) {
    for (int x = 0; x < weights.width; ++x) {
      const double value = weights.at(x, refined_rows - 1);
      error += std::abs(value - in_half(value * scale) / scale);
    }
    // The samples are counted from the middle level, which halves what an error does.
    if (error / 2 > plan.tolerance) {
      break;
    }
  }
  const double largest_sum = weights.gain() * plane.max_level / 2;
  if (matrix_steps(weights, refined_rows) * kLossOfStep * largest_sum > kMostLevelsLost) {
    return std::nullopt;
  }
  return GpuPlan{GpuMethod::kMatrix, 0, {}, refined_rows, scale, weights.sum()};
}

// The costs are the time for a sample, in instructions.
GpuPlan cheapest(const PlaneConvolution& plan, const Plane& plane, SampleKind samples) {
  const int width = plan.weights.width;
  const int height = plan.weights.height;
  GpuPlan best;
  double least = 15 + 1.35 * width * (height + 4);
  const auto consider = [&](const GpuPlan& other, double cost) {
    if (cost < least) {
      best = other;
      least = cost;
    }
  };
  if (!plan.terms.empty()) {
    const double term = 1.4 * (height + 8) * (1 + width / 128.0) + 1.2 * (width + 8);
    consider({GpuMethod::kTerms}, 25 + static_cast<double>(plan.terms.size()) * term);
  }
  if (samples == SampleKind::kLevels) {
    if (const std::optional<GpuPlan> matrix = on_matrix_units(plan, plane)) {
      consider(*matrix, 45 + 1.9 * matrix_steps(plan.weights, matrix->refined_rows));
    }
  }
  return best;
}

bool fits_registers(const Convolution& convolution, const Image& shape, int index) {
  // With a gamut, one kernel takes all planes, and there is one only for 4:2:0.
  const Weights& weights = convolution.planes.at(convolution.gamut ? 0 : index).weights;
  const int side = shape.plane(index).channels == 2 && !convolution.gamut ? 3 : kMaxRegisterSide;
  return convolution.samples == SampleKind::kLevels &&
         std::max(weights.width, weights.height) <= side &&
         (!convolution.gamut || shape.format().chroma_shift_y == 1);
}

std::size_t table_bytes(const PlaneConvolution& plan, const GpuPlan& gpu) {
  const Weights& weights = plan.weights;
  const auto padded = [](std::size_t floats) -> std::size_t {
    return round_up(static_cast<int>(floats * sizeof(float)), alignof(Diagonals));
  };
  switch (gpu.method) {
    case GpuMethod::kTerms:
      return padded(plan.terms.size() * (weights.width + weights.height));
    case GpuMethod::kMatrix:
      return sizeof(Diagonals) * gpu.passes() * Diagonals::squares_for(weights.width) *
             weights.height;
    case GpuMethod::kFloats:
      return padded(weights.values.size());
    default:
      return 0;
  }
}

Diagonals diagonals_of(const Weights& weights, double scale, int pass, int square, int y) {
  const auto half_at = [&](int diagonal) {
    const int x = square * Diagonals::kSide + diagonal - Diagonals::kMain;
    const double value = x >= 0 && x < weights.width ? weights.at(x, y) * scale : 0;
    return __half_raw(__float2half(static_cast<float>(pass == 0 ? value : value - in_half(value))))
        .x;
  };
  Diagonals diagonals{};
  for (int diagonal = 0; auto& pair : diagonals.pairs) {
    pair = {half_at(diagonal), half_at(diagonal + 1)};
    ++diagonal;
  }
  return diagonals;
}

void write_table(const PlaneConvolution& plan, const GpuPlan& gpu, std::byte* to) {
  const Weights& weights = plan.weights;
  const auto put = [&](const auto& value) {
    std::memcpy(to, &value, sizeof value);
    to += sizeof value;
  };
  const auto put_float = [&](double value) { put(static_cast<float>(value)); };
  if (gpu.method == GpuMethod::kTerms) {
    for (const SeparableTerm& term : plan.terms) {
      std::ranges::for_each(term.down, put_float);
      std::ranges::for_each(term.across, put_float);
    }
  } else if (gpu.method == GpuMethod::kMatrix) {
    const int squares = Diagonals::squares_for(weights.width);
    for (int index = 0; index < gpu.passes() * squares; ++index) {
      for (int y = 0; y < weights.height; ++y) {
        put(diagonals_of(weights, gpu.scale, index / squares, index % squares, y));
      }
    }
  } else if (gpu.method == GpuMethod::kFloats) {
    for (int x = 0; x < weights.width; ++x) {
      for (int y = 0; y < weights.height; ++y) {
        put_float(weights.at(x, y));
      }
    }
  }
}

}  // namespace

std::vector<GpuPlan> plan_for_gpu(const Convolution& convolution, const Image& shape) {
  std::vector<GpuPlan> plans;
  std::size_t offset = 0;
  for (int index = 0; index < shape.plane_count(); ++index) {
    const PlaneConvolution& plan = convolution.planes.at(index);
    const Plane& plane = shape.plane(index);
    const std::optional<PlaneBlur> blur = as_blur(plan, convolution, plane);
    GpuPlan& gpu = plans.emplace_back(blur ? GpuPlan{GpuMethod::kBlur, 0, *blur}
                                      : fits_registers(convolution, shape, index)
                                          ? GpuPlan{GpuMethod::kRegisters}
                                          : cheapest(plan, plane, convolution.samples));
    gpu.table_offset = offset;
    offset += table_bytes(plan, gpu);
  }
  return plans;
}

std::vector<std::byte> gpu_table(const Convolution& convolution, const Image& shape) {
  std::vector<std::byte> table;
  for (int index = 0; index < shape.plane_count(); ++index) {
    const PlaneConvolution& plan = convolution.planes.at(index);
    const GpuPlan& gpu = convolution.on_gpu.at(index);
    table.resize(gpu.table_offset + table_bytes(plan, gpu));
    write_table(plan, gpu, table.data() + gpu.table_offset);
  }
  return table;
}

std::size_t convolve_scratch_bytes(const Convolution& convolution, const Image& shape,
                                   const Executor& executor) {
  std::size_t bytes = 0;
  if (executor.stream && convolution.gamut &&
      convolution.on_gpu.front().method != GpuMethod::kRegisters) {
    for (int index = 0; index < shape.plane_count(); ++index) {
      bytes += sizeof(float) * shape.plane(index).row_samples() * shape.plane(index).height;
    }
  }
  return bytes;
}

}  // namespace cudavision
