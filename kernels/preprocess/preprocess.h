// Turns a frame into a classifier's input in one pass: conversion to RGB, antialiased resize, crop
// and normalisation.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "core/executor.h"
#include "core/image.h"

namespace cudavision {

inline constexpr int kMaxInputDimension = 4096;

enum class Resize : std::uint8_t {
  kCrop,       // keeps the aspect, covers the input and cuts off what overhangs
  kStretch,    // gives up the aspect
  kLetterbox,  // keeps the aspect, fits inside the input and pads with black
};

enum class ResizeFilter : std::uint8_t { kBilinear, kBicubic };

struct PreprocessParams {
  int width = 224;
  int height = 224;
  Resize resize = Resize::kCrop;
  // The frame is resized for an input larger by 1 / crop_fraction, whose centre is then cut out.
  double crop_fraction = 1;
  ResizeFilter filter = ResizeFilter::kBilinear;
  std::array<double, 3> mean{0.485, 0.456, 0.406};  // of R, G and B in 0..1
  std::array<double, 3> std{0.229, 0.224, 0.225};

  [[nodiscard]] std::size_t tensor_floats() const { return std::size_t{3} * width * height; }
  bool operator==(const PreprocessParams&) const = default;
};

// Throws std::invalid_argument, naming the value.
void validate(const PreprocessParams& params);

// `tensor` receives, for each frame, the planes R, G and B, of height x width floats each. The
// frames may differ in size and format, and none depends on the others.
namespace cpu {
void preprocess(std::span<const Image> frames, float* tensor, const PreprocessParams& params);
}
namespace cuda {
void preprocess(std::span<const Image> frames, float* tensor, const PreprocessParams& params,
                CudaStream stream);
}

inline void preprocess(std::span<const Image> frames, float* tensor, const PreprocessParams& params,
                       const Executor& executor) {
  executor.stream ? cuda::preprocess(frames, tensor, params, *executor.stream)
                  : cpu::preprocess(frames, tensor, params);
}

}  // namespace cudavision
