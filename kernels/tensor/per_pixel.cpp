#include "tensor/per_pixel.h"

#include "core/parallel.h"

namespace cudavision::cpu {

void make_pixels(const tensor::View& in, const tensor::View& out,
                 const tensor::PerPixel& function) {
  const auto run = [&](const auto& pixel_for) {
    for_each_row(out.frames * out.height, 16 * out.width, [=](int row) {
      for (tensor::Site site{in, row / out.height, 0, row % out.height}; site.x < out.width;
           ++site.x) {
        site.write(out, pixel_for(site));
      }
    });
  };
  std::visit(run, function);
}

}  // namespace cudavision::cpu
