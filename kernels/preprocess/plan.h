// The geometry and pixel maths of preprocessing, for both back ends.
#pragma once

#include <array>
#include <cmath>

#include "preprocess/preprocess.h"

namespace cudavision {

// The source pixels that make one output pixel along one axis, with torchvision's antialiasing
// weights: the filter is widened by the reduction, cut at the frame's edge and then normalised.
struct Window {
  int begin;
  int end;
  float center;  // from `begin`
  float per_pixel;
  ResizeFilter filter;

  [[nodiscard]] CUDAVISION_PORTABLE float weight(int source) const {
    const float x = fabsf((static_cast<float>(source - begin) - center) * per_pixel);
    if (filter == ResizeFilter::kBilinear) {
      return larger(1 - x, 0.F);
    }
    const float inner = (1.5F * x - 2.5F) * x * x + 1;
    const float outer = ((2.5F - 0.5F * x) * x - 4) * x + 2;
    return x < 1 ? inner : x < 2 ? outer : 0;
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
  // `source` pixels are resized to `resized`, whose middle `outputs` are kept, or padded to that.
  ResizeAxis(int source, int resized, int outputs, ResizeFilter filter);

  [[nodiscard]] CUDAVISION_PORTABLE int outputs() const { return outputs_; }

  [[nodiscard]] CUDAVISION_PORTABLE bool is_padding(int output) const {
    return output + offset_ < 0 || output + offset_ >= resized_;
  }

  // Padding gets the window of the nearest pixel, so windows never move backwards.
  [[nodiscard]] CUDAVISION_PORTABLE Window window(int output) const {
    const double center = scale_ * (clamped(output + offset_, 0, resized_ - 1) + 0.5) - 0.5;
    const int begin = larger(static_cast<int>(center - support_ + 1), 0);
    const int end = smaller(static_cast<int>(center + support_ + 1), source_);
    return {begin, end, static_cast<float>(center - begin), per_pixel_, filter_};
  }

 private:
  int source_;
  int resized_;
  int outputs_;
  int offset_;
  double scale_;
  double support_;
  float per_pixel_;
  ResizeFilter filter_;
};

struct PreprocessPlan {
  PreprocessPlan(const Image& in, const PreprocessParams& params);

  // Y, U, V or R, G, B. Each plane starts at its component and steps by `channels`.
  std::array<Plane, 3> components;
  RgbConverter to_rgb;
  ResizeAxis columns;
  ResizeAxis rows;
  std::array<float, 3> mean{};
  std::array<float, 3> per_std{};

  // `sum` is weighted by both axes' windows, whose total weights multiply to `total_weight`.
  // Bicubic overshoot is clipped, as it is in the 8-bit pictures that models are trained on.
  [[nodiscard]] CUDAVISION_PORTABLE float normalized(int channel, int x, int y, float sum,
                                                     float total_weight) const {
    const bool is_padding = columns.is_padding(x) || rows.is_padding(y);
    const float value = is_padding ? 0 : clamped(sum / total_weight, 0.F, 1.F);
    return (value - mean[channel]) * per_std[channel];
  }

  [[nodiscard]] CUDAVISION_PORTABLE int tensor_index(int channel, int x, int y) const {
    return (channel * rows.outputs() + y) * columns.outputs() + x;
  }
};

}  // namespace cudavision
