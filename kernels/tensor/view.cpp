#include "tensor/view.h"

namespace cudavision::tensor {
namespace {

constexpr const Format& kGray = format_named("GRAY8");
constexpr const Format& kPlanarRgb = format_named("RGBP");
constexpr const Format& kRgb = format_named("RGB");
constexpr const Format& kRgba = format_named("RGBA");

}  // namespace

View View::dense(void* data, SampleKind kind, int frames, int channels, int height, int width) {
  const int row_step = width * bytes_of(kind);
  const std::ptrdiff_t channel_step = std::ptrdiff_t{height} * row_step;
  return {static_cast<std::uint8_t*>(data), kind,         frames,   channels,      height, width,
          channels * channel_step,          channel_step, row_step, bytes_of(kind)};
}

View View::part(int first_frame, int count) const {
  View some = *this;
  some.data += first_frame * frame_step;
  some.frames = count;
  return some;
}

Image View::in_color() const {
  const Format& format = channels == 1       ? kGray
                         : !is_interleaved() ? kPlanarRgb
                         : channels == 3     ? kRgb
                                             : kRgba;
  Image image(format, width, height);
  for (int index = 0; index < image.plane_count(); ++index) {
    image.place_stack(index, data + index * channel_step, row_step,
                      is_interleaved() ? 1 : pixel_step, {frames, 1, frame_step, 0});
  }
  return image;
}

Image View::in_layers() const {
  if (!is_real() && is_interleaved()) {
    return in_color();
  }
  Image image(kGray, width, height);
  image.place_stack(0, data, row_step, pixel_step, {frames, channels, frame_step, channel_step});
  return image;
}

}  // namespace cudavision::tensor
