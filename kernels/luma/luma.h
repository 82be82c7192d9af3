// The luma of any format: its Y plane, or 0.299 R + 0.587 G + 0.114 B.
#pragma once

#include <array>
#include <cstdint>

#include "core/image.h"

namespace cudavision {

// The samples that make the luma: one plane of Y, one of interleaved RGB, or three planes.
template <class SampleType, int kChannelCount, int kPlaneCount>
struct LumaView {
  using Sample = SampleType;
  static constexpr int kChannels = kChannelCount;
  static constexpr int kPlanes = kPlaneCount;
  static constexpr int kComponents = smaller(kChannels * kPlanes, 3);
  // Thousandths of a level keep the luma of RGB exact in integers.
  static constexpr int kUnitsPerLevel = kComponents == 1 ? 1 : 1000;

  explicit LumaView(const Image& image) : width(image.width()), height(image.height()) {
    constexpr std::array kWeightsOfRgb{299, 587, 114};
    for (int index = 0; index < kComponents; ++index) {
      const ComponentPlace place = image.format().components.at(index);
      weights.at(place.plane + place.channel) = kWeightsOfRgb.at(index);
      planes.at(place.plane) = image.plane(place.plane);
    }
  }

  [[nodiscard]] int frames() const { return planes[0].stack.frames; }
  [[nodiscard]] CUDAVISION_PORTABLE LumaView of_frame(unsigned frame) const {
    LumaView one = *this;
    for (Plane& plane : one.planes) {
      plane = plane.at(frame, 0);
    }
    return one;
  }

  // In units. component(index) gives the levels in the order in which they are stored.
  template <class Component>
  [[nodiscard]] CUDAVISION_PORTABLE int weigh(const Component& component) const {
    if constexpr (kComponents == 1) {
      return component(0);
    } else {
      return weights[0] * component(0) + weights[1] * component(1) + weights[2] * component(2);
    }
  }

  CUDAVISION_PORTABLE static int rounded(int units) {
    return static_cast<unsigned>(units + kUnitsPerLevel / 2) / kUnitsPerLevel;
  }

  std::array<Plane, kPlanes> planes;
  std::array<int, kComponents> weights{};
  int width;
  int height;
};

// Calls body(view, layout) with the image's LumaView and the Layout of its planes.
template <class Body>
void with_luma(const Image& image, const Body& body) {
  const Plane& first = image.plane(0);
  if (image.format().family != ColorFamily::kRgb) {
    with_flat_layout(first, [&](auto layout) {
      body(LumaView<typename decltype(layout)::Sample, 1, 1>(image), layout);
    });
  } else if (first.channels == 1) {
    const LumaView<std::uint8_t, 1, 3> view(image);
    first.is_dense() ? body(view, Layout<std::uint8_t, 1>{})
                     : body(view, Layout<std::uint8_t, 1, false>{});
  } else if (first.channels == 3) {
    body(LumaView<std::uint8_t, 3, 1>(image), Layout<std::uint8_t, 3>{});
  } else {
    body(LumaView<std::uint8_t, 4, 1>(image), Layout<std::uint8_t, 4>{});
  }
}

// Adding the same amount to R, G and B changes the luma by that amount and neither Cb nor Cr.
CUDAVISION_PORTABLE int shifted(int level, int luma_change) {
  return clamped(level + luma_change, 0, 255);
}

}  // namespace cudavision
