#include "tensor/stack.h"

namespace cudavision::cpu {
namespace {

template <class To>
void stack_as(std::span<const float* const> pictures, std::ptrdiff_t pixels,
              const InputTensor& tensor) {
  const int channels = tensor.is_gray ? 1 : 3;
  const std::ptrdiff_t pixel_step = tensor.is_channels_last ? channels : 1;
  const std::ptrdiff_t channel_step = tensor.is_channels_last ? 1 : pixels;
  auto* to = static_cast<To*>(tensor.data);
  for (const float* picture : pictures) {
    for (int channel = 0; channel < channels; ++channel) {
      for (std::ptrdiff_t pixel = 0; pixel < pixels; ++pixel) {
        const float* from = picture + channel * pixels + pixel;
        to[channel * channel_step + pixel * pixel_step] = static_cast<To>(
            tensor.is_gray ? gray_of(*from, from[pixels], from[2 * pixels]) : *from);
      }
    }
    to += channels * pixels;
  }
}

}  // namespace

void stack(std::span<const float* const> pictures, int pixels, const InputTensor& to) {
  (to.is_half ? stack_as<_Float16> : stack_as<float>)(pictures, pixels, to);
}

}  // namespace cudavision::cpu
