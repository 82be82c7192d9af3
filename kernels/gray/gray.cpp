#include "gray/gray.h"

#include "luma/luma_cpu.h"
#include "planes/planes.h"

namespace cudavision {

void cpu::gray_rgb(const Image& in, const Image& out) {
  with_luma(in, [&]<class View, class PlaneLayout>(const View& from, PlaneLayout /*layout*/) {
    for_each_row(in.height(), 3 * in.width(), [from, to = View(out)](int y) {
      const LumaRow<View, PlaneLayout> source(from, 0, y);
      const LumaRow<View, PlaneLayout> target(to, 0, y);
      for (int x = 0; x < from.width; ++x) {
        target.write(x, source, [level = source.level(x)](int) { return level; });
      }
    });
  });
}

void gray(const Image& in, const Image& out, const Executor& executor) {
  if (in.format().family == ColorFamily::kRgb) {
    executor.stream ? cuda::gray_rgb(in, out, *executor.stream) : cpu::gray_rgb(in, out);
  } else {
    copy_plane(in.plane(0), out.plane(0), executor.for_plane(0));
    clear_chroma(out, executor);
  }
}

}  // namespace cudavision
