// Puts pictures side by side in a model's input, in the type and the layout that it takes.
#pragma once

#include <span>

#include "core/color.h"
#include "core/executor.h"

namespace cudavision {

// Of N x channels x height x width.
struct InputTensor {
  void* data;
  bool is_half = false;
  bool is_channels_last = false;
  bool is_gray = false;  // then its one channel is the luma of the three
};

CUDAVISION_PORTABLE float gray_of(float red, float green, float blue) {
  return float{kLumaRed} * red + float{kLumaGreen} * green + float{kLumaBlue} * blue;
}

// Each picture is three planes of floats. If `pixels` is a multiple of 4, all lie on 16 bytes.
namespace cpu {
void stack(std::span<const float* const> pictures, int pixels, const InputTensor& to);
}
namespace cuda {
void stack(std::span<const float* const> pictures, int pixels, const InputTensor& to,
           CudaStream stream);
}

inline void stack(std::span<const float* const> pictures, int pixels, const InputTensor& to,
                  const Executor& executor) {
  executor.stream ? cuda::stack(pictures, pixels, to, *executor.stream)
                  : cpu::stack(pictures, pixels, to);
}

}  // namespace cudavision
