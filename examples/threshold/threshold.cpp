#include "threshold.h"

#include "luma/luma_cpu.h"

namespace cudavision::cpu {

void threshold(const Image& in, const Image& out, Threshold maths) {
  with_luma(in, [&]<class View, class PlaneLayout>(const View& from, PlaneLayout /*layout*/) {
    for_each_row(in.height(), in.width(), [from, to = View(out), maths](int y) {
      const LumaRow<View, PlaneLayout> source(from, 0, y);
      const LumaRow<View, PlaneLayout> target(to, 0, y);
      for (int x = 0; x < from.width; ++x) {
        target.write(x, source, [level = maths(source.level(x))](int) { return level; });
      }
    });
  });
}

}  // namespace cudavision::cpu
