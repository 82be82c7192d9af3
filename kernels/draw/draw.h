// Paints opaque rectangles onto a frame, plain or with text on them.
#pragma once

#include <span>

#include "core/executor.h"
#include "core/image.h"

namespace cudavision {

struct Plate {
  Box box;                      // may overhang the frame
  std::array<double, 3> color;  // R, G and B in 0..1
  std::array<double, 3> ink{};
  // How much of each pixel is ink, from 0 to 255, row by row, in the executor's memory. Or null.
  const std::uint8_t* coverage = nullptr;
};

// Later plates lie over earlier ones. A chroma sample belongs to a plate if its first pixel does,
// and takes no ink, so the ink should be black or white.
void draw(const Image& frame, std::span<const Plate> plates, const Executor& executor);

// A plate on one plane. It is small, as all of them travel with a kernel's launch.
struct PlacedPlate {
  Box box;                       // within the plane
  const std::uint8_t* coverage;  // of its first sample
  int pitch;
  std::array<std::uint16_t, 4> color;  // by channel
  std::array<std::uint16_t, 4> ink;

  template <class Sample>
  CUDAVISION_PORTABLE void paint(const Plane& plane, int x, int y) const {
    const unsigned share = coverage != nullptr ? coverage[(y - box.top) * pitch + x - box.left] : 0;
    for (int channel = 0; channel < plane.channels; ++channel) {
      plane.samples<Sample>(y).set(
          x * plane.channels + channel,
          (color[channel] * (255 - share) + ink[channel] * share + 127) / 255);
    }
  }
};

struct PlacedPlates {
  int count = 0;
  std::array<PlacedPlate, 64> list;
};

namespace cpu {
void draw_plates(const Plane& plane, const PlacedPlates& plates);
}
namespace cuda {
void draw_plates(const Plane& plane, const PlacedPlates& plates, CudaStream stream);
}

}  // namespace cudavision
