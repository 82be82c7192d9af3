// The geometry and pixel maths of preprocessing, for both back ends.
#pragma once

#include <array>
#include <cmath>
#include <vector>

#include "core/geometry.h"
#include "preprocess/appearance.h"
#include "preprocess/preprocess.h"

namespace cudavision {

// The source pixels that make one output pixel along one axis, with torchvision's antialiasing
// weights: the filter is widened by the reduction, cut at the frame's edge and then normalised.
struct Window {
  int begin;
  int end;
  float center;  // from `begin`
  float per_pixel;
  float cubic;  // 1 for bicubic, 0 for bilinear

  [[nodiscard]] CUDAVISION_PORTABLE float weight(int source) const {
    const float x = fabsf((static_cast<float>(source - begin) - center) * per_pixel);
    // Both filters in one formula, without a branch.
    const float inner = ((1.5F * x - 2.5F) * x * cubic - (1 - cubic)) * x + 1;
    const float far = smaller(x, 2.F);
    const float outer = cubic * (((2.5F - 0.5F * far) * far - 4) * far + 2);
    return x < 1 ? inner : outer;
  }

  [[nodiscard]] CUDAVISION_PORTABLE float weight_or_zero(int source) const {
    return source >= begin && source < end ? weight(source) : 0;
  }

  [[nodiscard]] CUDAVISION_PORTABLE float total_weight() const {
    float total = 0;
    for (int source = begin; source < end; ++source) {
      total += weight(source);
    }
    return total;
  }
};

class ResizeAxis {
 public:
  ResizeAxis() = default;
  // `source` pixels are resized to `resized`, which lie among the `outputs` from `start` on.
  ResizeAxis(int source, int resized, int start, int outputs, ResizeFilter filter);

  [[nodiscard]] CUDAVISION_PORTABLE int outputs() const { return outputs_; }

  // The most source pixels that the windows of this many neighbouring outputs span.
  [[nodiscard]] int pixels_for(int outputs) const {
    return static_cast<int>((outputs - 1) * scale_ + 2 * support_) + 1;
  }

  // How many neighbouring outputs have their windows within this many source pixels; at least 1.
  [[nodiscard]] int outputs_within(int pixels) const {
    return larger(static_cast<int>((pixels - 2 * support_ - 1) / scale_) + 1, 1);
  }

  [[nodiscard]] CUDAVISION_PORTABLE bool is_padding(int first, int count = 1) const {
    return first + count + offset_ <= 0 || first + offset_ >= resized_;
  }

  // Padding gets the window of the nearest pixel, so windows never move backwards.
  [[nodiscard]] CUDAVISION_PORTABLE Window window(int output) const {
    const double center = scale_ * (clamped(output + offset_, 0, resized_ - 1) + 0.5) - 0.5;
    const int begin = larger(static_cast<int>(center - support_ + 1), 0);
    const int end = smaller(static_cast<int>(center + support_ + 1), source_);
    return {begin, end, static_cast<float>(center - begin), per_pixel_, cubic_};
  }

 private:
  int source_ = 0;
  int resized_ = 0;
  int outputs_ = 0;
  int offset_ = 0;
  double scale_ = 0;
  double support_ = 0;
  float per_pixel_ = 0;
  float cubic_ = 0;
};

struct PreprocessPlan {
  PreprocessPlan() = default;
  // `placement` is where the resized frame lies in the input, which it may overhang.
  PreprocessPlan(const Image& in, const PreprocessParams& params, const Box& placement,
                 const ToneMap& tones);

  struct Component {
    Plane plane;
    int channel = 0;
  };

  Format format{};
  std::array<Component, 3> components;  // Y, U, V or R, G, B
  RgbConverter to_rgb;
  ResizeAxis columns;
  ResizeAxis rows;
  std::array<float, 3> mean{};
  std::array<float, 3> per_std{};
  float padding = 0;  // the grey around the frame, in 0..1
  bool is_bgr = false;
  ToneMap tone_map;

  [[nodiscard]] CUDAVISION_PORTABLE bool is_hdr() const {
    return tone_map.transfer != Transfer::kSdr;
  }

  // Bicubic overshoot is clipped, as it is in the 8-bit pictures that models are trained on.
  [[nodiscard]] CUDAVISION_PORTABLE float normalized(int channel, float value) const {
    return (saturated(value) - mean[channel]) * per_std[channel];
  }

  // For HDR, on a pixel that is already in the tensor. After the resize, pixels are few.
  CUDAVISION_PORTABLE void map_tones(int x, int y, float* tensor) const {
    if (rows.is_padding(y) || columns.is_padding(x)) {
      return;
    }
    ToneMap::Rgb color{};
    for (int channel = 0; channel < 3; ++channel) {
      color[channel] = tensor[tensor_index(channel, x, y)] / per_std[channel] + mean[channel];
    }
    color = tone_map(color);
    for (int channel = 0; channel < 3; ++channel) {
      tensor[tensor_index(channel, x, y)] = normalized(channel, color[channel]);
    }
  }

  [[nodiscard]] CUDAVISION_PORTABLE int tensor_floats() const {
    return 3 * rows.outputs() * columns.outputs();
  }

  [[nodiscard]] CUDAVISION_PORTABLE int tensor_index(int channel, int x, int y) const {
    return ((is_bgr ? 2 - channel : channel) * rows.outputs() + y) * columns.outputs() + x;
  }
};

// Each frame is placed by `params.resize`.
std::vector<PreprocessPlan> plans_for(std::span<const Image> frames, const PreprocessParams& params,
                                      const Appearance& appearance = {});

// As preprocess() of frames. The plans are for inputs of one size.
namespace cpu {
void preprocess(std::span<const PreprocessPlan> plans, float* tensor);
}
namespace cuda {
void preprocess(std::span<const PreprocessPlan> plans, float* tensor, CudaStream stream);
}

inline void preprocess(std::span<const PreprocessPlan> plans, float* tensor,
                       const Executor& executor) {
  executor.stream ? cuda::preprocess(plans, tensor, *executor.stream)
                  : cpu::preprocess(plans, tensor);
}

}  // namespace cudavision
