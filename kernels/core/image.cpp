#include "core/image.h"

#include <format>
#include <stdexcept>

namespace cudavision {
namespace {

int packed_pitch(const Plane& plane) {
  constexpr int kMemorySectorBytes = 32;
  return round_up(plane.width, kMemorySectorBytes);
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
    plane.max_level = levels().max;
    plane.padding_bits = format.padding_bits;
    plane.sample_step = format.packed_offsets ? 2 << plane.shift_x : plane.sample_bytes();
    stored_.at(index) = {.width = plane.row_samples() * plane.sample_step, .height = plane.height};
  }
  if (format.packed_offsets) {
    stored_ = {stored_[1]};  // the chroma's rows are the longer ones at an odd width
  }
}

PlaneColor Image::color_on(int plane, const std::array<double, 3>& rgb) const {
  const std::array<int, 3> components = components_of(rgb, format_, color_);
  PlaneColor color{0, 0, 0, levels().max};
  for (int index = 0; index < 3; ++index) {
    if (const ComponentPlace place = format_.components.at(index); place.plane == plane) {
      color.at(place.channel) = components.at(index);
    }
  }
  return color;
}

void Image::place(int stored_index, std::uint8_t* data, int pitch) {
  const auto put = [=](Plane& plane, int offset) {
    plane.data = data + offset;
    plane.pitch = pitch;
  };
  put(stored_.at(stored_index), 0);
  if (!format_.packed_offsets) {
    put(planes_.at(stored_index), 0);
    return;
  }
  for (int index = 0; index < plane_count(); ++index) {
    put(planes_.at(index), format_.packed_offsets->at(index));
  }
}

void Image::place_stack(int index, std::uint8_t* data, int pitch, int sample_step,
                        const Stack& stack) {
  place(index, data, pitch);
  planes_.at(index).sample_step = sample_step;
  planes_.at(index).stack = stack;
}

Image Image::cropped(Box box) const {
  box.left &= -(1 << format_.chroma_shift_x);
  box.top &= -(1 << format_.chroma_shift_y);
  Image part(format_, box.width(), box.height(), color_);
  for (int index = 0; index < stored_count(); ++index) {
    const Plane& samples = plane(index);
    const int offset = (box.left >> samples.shift_x) * samples.channels * samples.sample_step;
    part.place(index, stored(index).row(box.top >> samples.shift_y) + offset, samples.pitch);
  }
  return part;
}

Image Image::packed_at(std::uint8_t* data) const {
  Image packed = *this;
  for (int index = 0; index < stored_count(); ++index) {
    packed.place(index, data, packed_pitch(stored(index)));
    data += packed_plane_bytes(stored(index));
  }
  return packed;
}

std::size_t Image::packed_bytes() const {
  std::size_t bytes = 0;
  for (const Plane& plane : stored_) {
    bytes += packed_plane_bytes(plane);
  }
  return bytes;
}

}  // namespace cudavision
