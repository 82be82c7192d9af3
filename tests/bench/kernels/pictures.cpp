#include "pictures.h"

#include <fstream>

#include "core/parallel.h"

namespace cudavision::bench {
namespace {

// level_at(plane, x, y, channel) gives each sample.
template <class LevelAt>
Bytes frame_of(const Image& shape, const LevelAt& level_at) {
  Bytes bytes(shape.packed_bytes());
  const Image frame = shape.packed_at(bytes.data());
  for (int index = 0; index < frame.plane_count(); ++index) {
    const Plane& plane = frame.plane(index);
    with_flat_layout(plane, [&](auto layout) {
      cpu::for_each_row(plane.height, plane.row_samples(), [&](int y) {
        for (int i = 0; i < plane.row_samples(); ++i) {
          layout.row(plane, y).set(i, level_at(index, i / plane.channels, y, i % plane.channels));
        }
      });
    });
  }
  return bytes;
}

}  // namespace

Bytes noise_frame(const Image& shape) {
  return frame_of(shape, [max = shape.levels().max](int plane, int x, int y, int channel) {
    std::uint64_t mixed = ((std::uint64_t{1} * y * kMaxDimension + x) * 4 + channel) * 4 + plane;
    for (int round = 0; round < 3; ++round) {
      mixed = (mixed ^ mixed >> 29U) * 0x9E3779B97F4A7C15U;
    }
    return static_cast<int>(mixed >> 40U) & max;
  });
}

Bytes flat_frame(const Image& shape) {
  return frame_of(shape, [level = shape.levels().max / 3](int, int, int, int) { return level; });
}

Bytes photo_frame(const Image& shape, const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string magic;
  int width = 0;
  int height = 0;
  int white = 0;
  if (!(file >> magic >> width >> height >> white).ignore() || magic != "P6" || white != 255) {
    throw std::invalid_argument(path + " is not a binary PPM file of 8 bits without comments.");
  }
  check_size(width, height);
  std::vector<std::array<PlaneColor, kMaxPlanes>> pixels(std::size_t{1} * width * height);
  for (auto& pixel : pixels) {
    const std::array rgb{file.get() / 255.0, file.get() / 255.0, file.get() / 255.0};
    for (int plane = 0; plane < shape.plane_count(); ++plane) {
      pixel.at(plane) = shape.color_on(plane, rgb);
    }
  }
  if (!file) {
    throw std::invalid_argument(path + " is cut short.");
  }
  return frame_of(shape, [&](int index, int x, int y, int channel) {
    const Plane& plane = shape.plane(index);
    return pixels[(y << plane.shift_y) % height * width + (x << plane.shift_x) % width][index]
                 [channel];
  });
}

}  // namespace cudavision::bench
