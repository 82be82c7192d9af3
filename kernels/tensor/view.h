// A view of a batch of pictures as PyTorch holds them: grey, RGB or RGBA, with any strides.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/image.h"

namespace cudavision::tensor {

CUDAVISION_PORTABLE int bytes_of(SampleKind kind) {
  return kind == SampleKind::kLevels ? 1 : kind == SampleKind::kHalf ? 2 : 4;
}

struct View {
  std::uint8_t* data = nullptr;
  SampleKind kind = SampleKind::kLevels;  // which are bytes
  int frames = 1;
  int channels = 1;  // 1, 3 or 4
  int height = 0;
  int width = 0;
  // In bytes.
  std::ptrdiff_t frame_step = 0;
  std::ptrdiff_t channel_step = 0;
  int row_step = 0;
  int pixel_step = 0;

  // Planes with nothing between them.
  static View dense(void* data, SampleKind kind, int frames, int channels, int height, int width) {
    const int row_step = width * bytes_of(kind);
    const std::ptrdiff_t channel_step = std::ptrdiff_t{height} * row_step;
    return {static_cast<std::uint8_t*>(data), kind,         frames,   channels,      height, width,
            channels * channel_step,          channel_step, row_step, bytes_of(kind)};
  }

  [[nodiscard]] CUDAVISION_PORTABLE std::uint8_t* pixel(int frame, int x, int y) const {
    return data + frame * frame_step + std::ptrdiff_t{y} * row_step + x * pixel_step;
  }
  [[nodiscard]] bool is_real() const { return kind != SampleKind::kLevels; }
  [[nodiscard]] bool is_interleaved() const {
    return channels > 1 && channel_step == bytes_of(kind) && pixel_step == channels * channel_step;
  }
  [[nodiscard]] View part(int first_frame, int count) const {
    View some = *this;
    some.data += first_frame * frame_step;
    some.frames = count;
    return some;
  }

  // These are for bytes, and for four channels only if they are interleaved.
  [[nodiscard]] Image in_color() const {
    const char* name = channels == 1       ? "GRAY8"
                       : !is_interleaved() ? "RGBP"
                       : channels == 3     ? "RGB"
                                           : "RGBA";
    Image image(format_named(name), width, height);
    for (int index = 0; index < image.plane_count(); ++index) {
      image.place_stack(index, data + index * channel_step, row_step,
                        is_interleaved() ? 1 : pixel_step, {frames, 1, frame_step, 0});
    }
    return image;
  }
  // One plane, for work that treats all channels alike. Its stack has a layer for each of them,
  // unless they are interleaved bytes.
  [[nodiscard]] Image in_layers() const {
    if (!is_real() && is_interleaved()) {
      return in_color();
    }
    Image image(format_named("GRAY8"), width, height);
    image.place_stack(0, data, row_step, pixel_step, {frames, channels, frame_step, channel_step});
    return image;
  }
};

}  // namespace cudavision::tensor
