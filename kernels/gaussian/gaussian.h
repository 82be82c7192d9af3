// Separable Gaussian blur of every plane.
#pragma once

#include <array>
#include <span>

#include "core/border.h"
#include "core/executor.h"
#include "core/image.h"

namespace cudavision {

inline constexpr double kMaxGaussianSigma = 42;
inline constexpr int kMaxGaussianSize = 255;

struct GaussianParams {
  double sigma = 2;  // in pixels of the full frame; 0 leaves the picture as it is
  int size = 0;      // taps along each axis, odd; 0 means 2 * ceil(3 * sigma) + 1
  Border border = Border::kReplicate;
};

// Throws std::invalid_argument, naming the value and the remedy.
void validate(const GaussianParams& params);

void gaussian(const Image& in, const Image& out, const GaussianParams& params,
              const Executor& executor);

// One side of a symmetric kernel.
struct GaussianTaps {
  static constexpr int kMaxRadius = kMaxGaussianSize / 2;
  int radius = 0;
  std::array<float, kMaxRadius + 1> weights{};  // by distance from the centre
};

struct PlaneBlur {
  GaussianTaps horizontal;
  GaussianTaps vertical;
  Border border;
  SampleKind samples;

  [[nodiscard]] int radius() const { return larger(horizontal.radius, vertical.radius); }
};

PlaneBlur blur_for(const Plane& plane, const GaussianParams& params, SampleKind samples);

struct PlaneToBlur {
  Plane in;
  Plane out;
  PlaneBlur blur;
};

namespace cpu {
void blur_plane(const Plane& in, const Plane& out, const PlaneBlur& blur);
}
namespace cuda {
void blur_plane(const Plane& in, const Plane& out, const PlaneBlur& blur, Queue queue);
// The planes of one image, in one launch where their format allows it.
void blur_planes(std::span<const PlaneToBlur> planes, CudaStream stream);
}  // namespace cuda

}  // namespace cudavision
