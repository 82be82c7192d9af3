#include "rgb/rgb.h"

#include "core/parallel.h"

namespace cudavision {
namespace {

template <class Sample>
void make_rgb_rows(const RgbPlan& plan) {
  constexpr int kWorkPerPixel = 4;
  cpu::for_each_row(plan.area.height(), kWorkPerPixel * plan.area.width(), [&plan](int y) {
    const RgbPlan own = plan;  // which the stores cannot change
    for (int x = 0; x < own.area.width(); ++x) {
      own.make_pixel<Sample>(x, y);
    }
  });
}

}  // namespace

RgbReader::RgbReader(const Image& image) : to_rgb_(image.format(), image.color()) {
  for (int index = 0; index < 3; ++index) {
    const ComponentPlace place = image.format().components.at(index);
    planes_.at(index) = image.plane(place.plane);
    channels_.at(index) = place.channel;
  }
}

void cpu::make_rgb(const RgbPlan& plan) {
  plan.in.is_deep() ? make_rgb_rows<std::uint16_t>(plan) : make_rgb_rows<std::uint8_t>(plan);
}

}  // namespace cudavision
