#include "gaussian/gaussian.h"

#include <cmath>
#include <format>
#include <stdexcept>
#include <vector>

#include "options/filter_options.h"

namespace cudavision {
namespace {

GaussianTaps make_taps(double sigma, int radius, int max_level) {
  std::array<double, GaussianTaps::kMaxRadius + 1> curve{1};
  double total = 1;
  for (int distance = 1; distance <= radius && sigma > 0; ++distance) {
    curve.at(distance) = std::exp(-0.5 * std::pow(distance / sigma, 2));
    total += 2 * curve.at(distance);
  }
  // Outer taps that together move a sample by under a tenth of a level are not worth their time.
  // This halves the kernel on subsampled chroma.
  const double negligible = total * 0.1 / max_level;
  double dropped = 0;
  while (radius > 0 && dropped + 2 * curve.at(radius) < negligible) {
    dropped += 2 * curve.at(radius--);
  }
  GaussianTaps taps{.radius = radius};
  for (int distance = 0; distance <= radius; ++distance) {
    taps.weights.at(distance) = static_cast<float>(curve.at(distance) / (total - dropped));
  }
  return taps;
}

}  // namespace

void validate(const GaussianParams& params) {
  check_ranges(params);
  if (params.size != 0 && params.size % 2 == 0) {
    throw std::invalid_argument(std::format(
        "size is {}, but must be odd so that the kernel has a centre. Use {} or {}, or 0 to derive "
        "it from sigma.",
        params.size, params.size - 1, params.size + 1));
  }
}

PlaneBlur blur_for(const Plane& plane, const GaussianParams& params, SampleKind samples) {
  validate(params);
  constexpr int kLevelsOfFloat = 1 << 24;
  const int radius =
      params.size == 0 ? static_cast<int>(std::ceil(3 * params.sigma)) : params.size / 2;
  const auto taps = [&](int shift) {
    return make_taps(std::ldexp(params.sigma, -shift), radius,
                     samples == SampleKind::kLevels ? plane.max_level : kLevelsOfFloat);
  };
  return {taps(plane.shift_x), taps(plane.shift_y), params.border, samples};
}

void gaussian(const Image& in, const Image& out, const GaussianParams& params,
              const Executor& executor) {
  std::vector<PlaneToBlur> planes;
  planes.reserve(in.plane_count());
  for (int index = 0; index < in.plane_count(); ++index) {
    const Plane& plane = in.plane(index);
    planes.push_back({plane, out.plane(index), blur_for(plane, params, SampleKind::kLevels)});
  }
  if (executor.stream) {
    cuda::blur_planes(planes, *executor.stream);
    return;
  }
  for (const PlaneToBlur& plane : planes) {
    cpu::blur_plane(plane.in, plane.out, plane.blur);
  }
}

}  // namespace cudavision
