#include "tensor/stack.h"

namespace cudavision::cpu {
namespace {

template <class To>
void stack_as(std::span<const float* const> pictures, std::ptrdiff_t pixels, bool is_channels_last,
              To* to) {
  const std::ptrdiff_t pixel_step = is_channels_last ? 3 : 1;
  const std::ptrdiff_t channel_step = is_channels_last ? 1 : pixels;
  for (const float* picture : pictures) {
    for (int channel = 0; channel < 3; ++channel) {
      for (std::ptrdiff_t pixel = 0; pixel < pixels; ++pixel) {
        to[channel * channel_step + pixel * pixel_step] =
            static_cast<To>(picture[channel * pixels + pixel]);
      }
    }
    to += 3 * pixels;
  }
}

}  // namespace

void stack(std::span<const float* const> pictures, int pixels, const InputTensor& to) {
  to.is_half ? stack_as(pictures, pixels, to.is_channels_last, static_cast<_Float16*>(to.data))
             : stack_as(pictures, pixels, to.is_channels_last, static_cast<float*>(to.data));
}

}  // namespace cudavision::cpu
