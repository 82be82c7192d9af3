// Turns a part of a frame into the planes R, G and B, in 8 bits and without HDR.
#pragma once

#include <array>
#include <cstddef>

#include "core/executor.h"
#include "core/image.h"
#include "preprocess/appearance.h"

namespace cudavision {

// Reads a pixel of any format as R, G and B in 0..1. A chroma sample serves all that it covers.
class RgbReader {
 public:
  explicit RgbReader(const Image& image);

  [[nodiscard]] bool is_deep() const { return planes_[0].sample_bytes() == 2; }

  template <class Sample>
  [[nodiscard]] CUDAVISION_PORTABLE ToneMap::Rgb at(int x, int y) const {
    const float first = component_at<Sample>(0, x, y);
    const float second = component_at<Sample>(1, x, y);
    const float third = component_at<Sample>(2, x, y);
    return {to_rgb_(0, first, second, third), to_rgb_(1, first, second, third),
            to_rgb_(2, first, second, third)};
  }

 private:
  template <class Sample>
  [[nodiscard]] CUDAVISION_PORTABLE float component_at(int index, int x, int y) const {
    const Plane& plane = planes_[index];
    return static_cast<float>(plane.samples<Sample>(
        y >> plane.shift_y)[(x >> plane.shift_x) * plane.channels + channels_[index]]);
  }

  std::array<Plane, 3> planes_;  // of Y, U and V, or of R, G and B
  std::array<int, 3> channels_{};
  RgbConverter to_rgb_;
};

// The pixel maths, for both back ends.
struct RgbPlan {
  RgbReader in;
  ToneMap tone_map;
  Box area;           // within the frame, and not empty
  std::uint8_t* out;  // three planes of the area's size, with no gaps

  // `x` and `y` count from the area's corner.
  template <class Sample>
  CUDAVISION_PORTABLE void make_pixel(int x, int y) const {
    const ToneMap::Rgb stored = in.at<Sample>(area.left + x, area.top + y);
    const ToneMap::Rgb color = tone_map.transfer == Transfer::kSdr ? stored : tone_map(stored);
    for (int channel = 0; channel < 3; ++channel) {
      const std::ptrdiff_t row = channel * area.height() + y;
      out[row * area.width() + x] = nearest_level(255 * saturated(color[channel]));
    }
  }
};

namespace cpu {
void make_rgb(const RgbPlan& plan);
}
namespace cuda {
void make_rgb(const RgbPlan& plan, CudaStream stream);
}

}  // namespace cudavision
