#include "draw/draw.h"

#include <algorithm>

namespace cudavision {
namespace {

PlacedPlate placed_on(const Image& frame, int index, const Plate& plate) {
  const Plane& plane = frame.plane(index);
  const Box visible = intersection(plate.box, {0, 0, frame.width(), frame.height()});
  if (visible.is_empty()) {
    return {};
  }
  const auto across = [&](int x) { return divide_up(x, 1 << plane.shift_x); };
  const auto down = [&](int y) { return divide_up(y, 1 << plane.shift_y); };
  PlacedPlate placed{
      .box = {across(visible.left), down(visible.top), across(visible.right), down(visible.bottom)},
      .pitch = plate.box.width()};
  if (plate.coverage != nullptr && index < frame.luma_plane_count()) {
    placed.coverage = plate.coverage + (visible.top - plate.box.top) * placed.pitch + visible.left -
                      plate.box.left;
  }
  std::ranges::copy(frame.color_on(index, plate.color), placed.color.begin());
  std::ranges::copy(frame.color_on(index, plate.ink), placed.ink.begin());
  return placed;
}

}  // namespace

void cpu::draw_plates(const Plane& plane, const PlacedPlates& plates) {
  with_flat_layout(plane, [&]<class FlatLayout>(FlatLayout /*layout*/) {
    for (const PlacedPlate& plate : std::span(plates.list).first(plates.count)) {
      for (int y = plate.box.top; y < plate.box.bottom; ++y) {
        for (int x = plate.box.left; x < plate.box.right; ++x) {
          plate.paint<typename FlatLayout::Sample>(plane, x, y);
        }
      }
    }
  });
}

void draw(const Image& frame, std::span<const Plate> plates, const Executor& executor) {
  for (int index = 0; index < frame.plane_count(); ++index) {
    PlacedPlates batch;
    for (const Plate& plate : plates) {
      if (const PlacedPlate placed = placed_on(frame, index, plate); !placed.box.is_empty()) {
        batch.list.at(batch.count++) = placed;
      }
      if (batch.count == std::ssize(batch.list) || (&plate == &plates.back() && batch.count > 0)) {
        executor.stream ? cuda::draw_plates(frame.plane(index), batch, *executor.stream)
                        : cpu::draw_plates(frame.plane(index), batch);
        batch.count = 0;
      }
    }
  }
}

}  // namespace cudavision
