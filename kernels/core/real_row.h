// What plane.h has for levels, for one channel of floating-point samples.
#pragma once

#include <cuda_fp16.h>

#include "core/plane.h"

namespace cudavision {

template <class Sample, bool kDense>
struct RealRow {
  std::uint8_t* data;
  int sample_step;

  CUDAVISION_PORTABLE float operator[](int index) const { return *address(index); }
  CUDAVISION_PORTABLE void set_nearest(int index, float value) const { *address(index) = value; }

  [[nodiscard]] CUDAVISION_PORTABLE RealRow from(int index) const {
    return {reinterpret_cast<std::uint8_t*>(address(index)), sample_step};
  }
  [[nodiscard]] CUDAVISION_PORTABLE Sample* address(int index) const {
    return kDense ? reinterpret_cast<Sample*>(data) + index
                  : reinterpret_cast<Sample*>(data + index * sample_step);
  }
};

template <class SampleType, bool kDense>
struct RealLayout {
  using Sample = SampleType;
  static constexpr int kChannels = 1;

  CUDAVISION_PORTABLE static RealRow<Sample, kDense> row(const Plane& plane, int y) {
    return {plane.row(y), plane.sample_step};
  }
};

template <class Body>
void with_real_layout(const Plane& plane, SampleKind kind, const Body& body) {
  if (kind == SampleKind::kHalf) {
    body(RealLayout<__half, false>{});
  } else if (plane.sample_step == sizeof(float)) {
    body(RealLayout<float, true>{});
  } else {
    body(RealLayout<float, false>{});
  }
}

// Calls `body` with the layout of one channel of levels or of floating-point samples.
template <class Body>
void with_samples(const Plane& plane, SampleKind kind, const Body& body) {
  kind == SampleKind::kLevels ? with_flat_layout(plane, body) : with_real_layout(plane, kind, body);
}

}  // namespace cudavision
