#include "planes/planes.h"

#include <cstring>

#include "core/parallel.h"

namespace cudavision::cpu {
namespace {

// A byte is copied several times faster than it is filtered, so threads pay off later.
int work_per_row(const Plane& plane) { return plane.row_samples() * plane.sample_step / 4; }

}  // namespace

void copy_plane(const Plane& in, const Plane& out) {
  for_each_row(out.height, work_per_row(out), [=](int y) {
    if (in.is_dense()) {
      std::memcpy(out.row(y), in.row(y), out.row_samples() * out.sample_step);
      return;
    }
    for (int i = 0; i < out.row_samples(); ++i) {
      out.samples<std::uint8_t>(y).set(i, in.samples<std::uint8_t>(y)[i]);
    }
  });
}

void fill_plane(const Plane& out, int level) {
  with_flat_layout(out, [&]<class PlaneLayout>(PlaneLayout /*layout*/) {
    for_each_row(out.height, work_per_row(out), [=](int y) {
      for (int i = 0; i < out.row_samples(); ++i) {
        PlaneLayout::row(out, y).set(i, level);
      }
    });
  });
}

}  // namespace cudavision::cpu
