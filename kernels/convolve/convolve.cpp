#include "convolve/convolve.h"

#include <limits>

#include "options/filter_options.h"

namespace cudavision {
namespace {

// A quarter of a level leaves room for rounding, and for what the gamut mixes in from other planes.
constexpr double kLevelsOfError = 0.25;
constexpr double kRelativeErrorOfFloat = 1e-7;
constexpr int kMostTerms = 8;

}  // namespace

Convolution plan_convolution(const Weights& weights, const ConvolveParams& params,
                             const Image& shape, SampleKind samples) {
  validate(weights);
  check_ranges(params);
  const Weights scaled = params.normalize ? normalized(weights) : weights;
  const double sum = scaled.sum();
  const double gain = scaled.gain();
  const bool is_real = samples != SampleKind::kLevels;
  const Levels levels = is_real ? Levels{0, 1, 0, 1, 1} : shape.levels();
  const double tolerance = is_real ? kRelativeErrorOfFloat * gain : kLevelsOfError / levels.max;
  // Other weights only mix colours, and so can leave those that lie beyond black and white alone.
  const bool can_overshoot = params.offset + (sum - gain) / 2 < -tolerance ||
                             params.offset + (sum + gain) / 2 > 1 + tolerance;

  Convolution convolution{.border = params.border, .samples = samples};
  if (can_overshoot && shape.format().family == ColorFamily::kYuv) {
    convolution.gamut.emplace(shape.format(), shape.color());
  }
  for (int index = 0; index < shape.plane_count(); ++index) {
    PlaneConvolution& plane = convolution.planes.emplace_back();
    plane.weights = for_plane(scaled, shape.plane(index).shift_x, shape.plane(index).shift_y);
    plane.terms = separate(plane.weights, tolerance, kMostTerms);
    plane.tolerance = tolerance;
    plane.bias = index < shape.luma_plane_count()
                     ? levels.black * (1 - sum) + params.offset * (levels.white - levels.black)
                     : levels.neutral_chroma * (1 - sum);
    if (is_real) {
      plane.high = std::numeric_limits<float>::infinity();
      plane.low = -plane.high;
    } else {
      plane.low = static_cast<float>(can_overshoot ? levels.black : 0);
      plane.high = static_cast<float>(can_overshoot ? levels.white : levels.max);
    }
  }
  convolution.on_gpu = plan_for_gpu(convolution, shape);
  return convolution;
}

void convolve(const Image& in, const Image& out, const Convolution& convolution,
              const std::uint8_t* table, std::uint8_t* scratch, const Executor& executor) {
  executor.stream ? cuda::convolve(in, out, convolution, table, scratch, *executor.stream)
                  : cpu::convolve(in, out, convolution);
}

}  // namespace cudavision
