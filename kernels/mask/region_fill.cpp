#include "mask/region_fill.h"

#include "luma/luma_cpu.h"

namespace cudavision::cpu {

void fill_region(const Image& in, const Image& out, const RegionFill& fill) {
  with_luma(in, [&]<class View, class PlaneLayout>(const View& from, PlaneLayout /*layout*/) {
    if constexpr (sizeof(typename View::Sample) == 1) {
      for_each_row(in.height(), 3 * in.width(), [from, to = View(out), fill](int y) {
        const LumaRow<View, PlaneLayout> source(from, 0, y);
        const LumaRow<View, PlaneLayout> target(to, 0, y);
        const auto region = fill.region.samples<std::uint8_t>(y);
        for (int x = 0; x < from.width; ++x) {
          target.write(x, source, [&](int component) {
            return fill.filled(source.get(x, component), component, static_cast<float>(region[x]));
          });
        }
      });
    }
  });
}

}  // namespace cudavision::cpu
