#include "preprocess/plan.h"

#include <algorithm>
#include <format>
#include <stdexcept>
#include <vector>

#include "options/option.h"

namespace cudavision {
namespace {

// Rounds as torchvision's Resize does for a crop, and to the nearest pixel for a letterbox.
Size resized_size(const Size& in, const PreprocessParams& params) {
  validate(params);
  const Size target{static_cast<int>(params.width / params.crop_fraction),
                    static_cast<int>(params.height / params.crop_fraction)};
  const double width_at_target_height = 1.0 * target.height * in.width / in.height;
  const double height_at_target_width = 1.0 * target.width * in.height / in.width;
  const bool is_wider = width_at_target_height > target.width;
  const auto nearest = [](double length) {
    return std::max(static_cast<int>(std::rint(length)), 1);
  };
  switch (params.resize) {
    case Resize::kCrop:
      return is_wider ? Size{static_cast<int>(width_at_target_height), target.height}
                      : Size{target.width, static_cast<int>(height_at_target_width)};
    case Resize::kLetterbox:
      return is_wider ? Size{target.width, nearest(height_at_target_width)}
                      : Size{nearest(width_at_target_height), target.height};
    case Resize::kStretch:
      break;
  }
  return target;
}

// A half rounds to even when it crops, and towards the start when it pads.
int centred_start(int resized, int outputs) {
  return resized >= outputs ? -static_cast<int>(std::rint((resized - outputs) / 2.0))
                            : (outputs - resized) / 2;
}

// Its corner rounds as in torchvision's CenterCrop.
Box placement_of(const Size& picture, const PreprocessParams& params) {
  const Size resized = resized_size(picture, params);
  const int left = centred_start(resized.width, params.width);
  const int top = centred_start(resized.height, params.height);
  return {left, top, left + resized.width, top + resized.height};
}

}  // namespace

void validate(const PreprocessParams& params) {
  constexpr double kLeastCropFraction = 0.1;
  if (std::min(params.width, params.height) < 1 ||
      std::max(params.width, params.height) > kMaxInputDimension) {
    throw std::invalid_argument(
        std::format("The input size is {0}x{1}, but must be from 1x1 to {2}x{2}.", params.width,
                    params.height, kMaxInputDimension));
  }
  check_range("The crop fraction", params.crop_fraction, kLeastCropFraction, 1);
  for (const double mean : params.mean) {
    if (!std::isfinite(mean)) {
      throw std::invalid_argument(std::format("mean holds {}, but must be finite.", mean));
    }
  }
  for (const double deviation : params.std) {
    if (!std::isfinite(deviation) || deviation <= 0) {
      throw std::invalid_argument(std::format("std holds {}, but must be above 0.", deviation));
    }
  }
}

std::vector<PreprocessPlan> plans_for(std::span<const Image> frames, const PreprocessParams& params,
                                      const Appearance& appearance) {
  std::vector<PreprocessPlan> plans;
  plans.reserve(frames.size());
  for (const Image& frame : frames) {
    const Size shown = appearance.shown({frame.width(), frame.height()});
    plans.emplace_back(frame, params, placement_of(shown, params), appearance.tone_map);
  }
  return plans;
}

ResizeAxis::ResizeAxis(int source, int resized, int start, int outputs, ResizeFilter filter)
    : source_(source),
      resized_(resized),
      outputs_(outputs),
      offset_(-start),
      scale_(1.0 * source / resized),
      support_(std::max(scale_, 1.0) * (filter == ResizeFilter::kBicubic ? 2 : 1)),
      per_pixel_(static_cast<float>(1 / std::max(scale_, 1.0))),
      cubic_(filter == ResizeFilter::kBicubic ? 1 : 0) {}

PreprocessPlan::PreprocessPlan(const Image& in, const PreprocessParams& params,
                               const Box& placement, const ToneMap& tones)
    : format(in.format()),
      to_rgb(in.format(), in.color()),
      columns(in.width(), placement.width(), placement.left, params.width, params.filter),
      rows(in.height(), placement.height(), placement.top, params.height, params.filter),
      tone_map(tones) {
  for (int channel = 0; channel < 3; ++channel) {
    const ComponentPlace place = in.format().components.at(channel);
    components.at(channel) = {in.plane(place.plane), place.channel};
    mean.at(channel) = static_cast<float>(params.mean.at(channel));
    per_std.at(channel) = static_cast<float>(1 / params.std.at(channel));
  }
}

void cpu::preprocess(std::span<const Image> frames, float* tensor, const PreprocessParams& params) {
  preprocess(plans_for(frames, params), tensor);
}

void cuda::preprocess(std::span<const Image> frames, float* tensor, const PreprocessParams& params,
                      CudaStream stream) {
  preprocess(plans_for(frames, params), tensor, stream);
}

}  // namespace cudavision
