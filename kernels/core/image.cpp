#include "core/image.h"

#include <format>
#include <stdexcept>

namespace cudavision {
namespace {

int packed_pitch(const Plane& plane) {
  constexpr int kMemorySectorBytes = 32;
  return round_up(plane.row_bytes(), kMemorySectorBytes);
}

std::size_t packed_plane_bytes(const Plane& plane) {
  return static_cast<std::size_t>(packed_pitch(plane)) * plane.height;
}

}  // namespace

void check_size(int width, int height) {
  if (width < 1 || height < 1 || width > kMaxDimension || height > kMaxDimension) {
    throw std::invalid_argument(std::format(
        "The frame is {0}x{1}, but the limits are 1x1 and {2}x{2}. Scale or crop it first.", width,
        height, kMaxDimension));
  }
}

Image::Image(const Format& format, int width, int height, const Colorimetry& color)
    : format_(format), color_(color) {
  check_size(width, height);
  for (int index = 0; index < plane_count(); ++index) {
    Plane& plane = planes_.at(index);
    plane.shift_x = index == 0 ? 0 : format.chroma_shift_x;
    plane.shift_y = index == 0 ? 0 : format.chroma_shift_y;
    plane.width = divide_up(width, 1 << plane.shift_x);
    plane.height = divide_up(height, 1 << plane.shift_y);
    plane.channels = format.channels.at(index);
  }
}

Image Image::packed_at(std::uint8_t* data) const {
  Image packed = *this;
  for (int index = 0; index < plane_count(); ++index) {
    packed.place(index, data, packed_pitch(plane(index)));
    data += packed_plane_bytes(plane(index));
  }
  return packed;
}

std::size_t Image::packed_bytes() const {
  std::size_t bytes = 0;
  for (const Plane& plane : planes_) {
    bytes += packed_plane_bytes(plane);
  }
  return bytes;
}

}  // namespace cudavision
