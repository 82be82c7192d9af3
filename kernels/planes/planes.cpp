#include "planes/planes.h"

#include <cstring>

#include "core/parallel.h"

namespace cudavision::cpu {
namespace {

// A byte is copied several times faster than it is filtered, so threads pay off later.
int work_per_row(const Plane& plane) { return plane.row_bytes() / 4; }

}  // namespace

void copy_plane(const Plane& in, const Plane& out) {
  for_each_row(out.height, work_per_row(out),
               [=](int y) { std::memcpy(out.row(y), in.row(y), out.row_bytes()); });
}

void fill_plane(const Plane& out, int level) {
  for_each_row(out.height, work_per_row(out),
               [=](int y) { std::memset(out.row(y), level, out.row_bytes()); });
}

}  // namespace cudavision::cpu
