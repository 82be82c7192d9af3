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
  static View dense(void* data, SampleKind kind, int frames, int channels, int height, int width);

  [[nodiscard]] CUDAVISION_PORTABLE std::uint8_t* pixel(int frame, int x, int y) const {
    return data + frame * frame_step + std::ptrdiff_t{y} * row_step + x * pixel_step;
  }
  [[nodiscard]] bool is_real() const { return kind != SampleKind::kLevels; }
  [[nodiscard]] bool is_interleaved() const {
    return channels > 1 && channel_step == bytes_of(kind) && pixel_step == channels * channel_step;
  }
  [[nodiscard]] View part(int first_frame, int count) const;

  // These are for bytes, and for four channels only if they are interleaved.
  [[nodiscard]] Image in_color() const;
  // One plane, for work that treats all channels alike. Its stack has a layer for each of them,
  // unless they are interleaved bytes.
  [[nodiscard]] Image in_layers() const;
};

}  // namespace cudavision::tensor
