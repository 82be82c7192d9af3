#include "mask/mask.h"

#include <algorithm>
#include <tuple>

#include "mask/passes.h"
#include "options/filter_options.h"

namespace cudavision {
namespace {

struct Area {
  Box box;
  bool is_solid;
};

int pixels_in(const Area& area) { return area.box.width() * area.box.height(); }

// The zones and boxes that get a patch, in the order of painting: solid over others, and larger,
// which hide more, over smaller. They are kept in `room`.
std::span<const Area> areas_in(const Box& frame, std::span<const Box> zones,
                               std::span<const Box> boxes, Cover cover, std::span<Area> room) {
  std::size_t count = 0;
  Area surplus{};
  for (const bool is_solid : {false, true}) {
    for (const Box& box : is_solid ? boxes : zones) {
      Area area{intersection(box, frame), is_solid};
      if (area.box.is_empty()) {
        continue;
      }
      if (count < room.size() - 1) {
        room[count++] = area;
        continue;
      }
      Area& smallest = *std::ranges::min_element(room.first(count), {}, pixels_in);
      if (pixels_in(smallest) < pixels_in(area)) {
        std::swap(smallest, area);
      }
      surplus = {hull(surplus.box, area.box), surplus.is_solid || area.is_solid};
    }
  }
  if (cover == Cover::kInside && !surplus.box.is_empty()) {
    room[count++] = surplus;
  }
  std::ranges::sort(room.first(count), {}, [](const Area& area) {
    return std::tuple(area.is_solid, pixels_in(area), area.box.top, area.box.left, area.box.right);
  });
  return room.first(count);
}

// Cells are about square, and never less than two pixels wide, which would hide nothing.
Patch patch_for(const Area& area, Paint paint, int cells) {
  const Box& box = area.box;
  const int longer = std::max(box.width(), box.height());
  const auto cells_along = [&](int pixels) {
    const int in_proportion = (2 * cells * pixels + longer) / (2 * longer);
    return static_cast<std::uint8_t>(std::max(std::min(in_proportion, pixels / 2), 1));
  };
  return {static_cast<std::int16_t>(box.left),
          static_cast<std::int16_t>(box.top),
          static_cast<std::int16_t>(box.right),
          static_cast<std::int16_t>(box.bottom),
          cells_along(box.width()),
          cells_along(box.height()),
          paint,
          area.is_solid};
}

}  // namespace

std::size_t mask_scratch_bytes(const MaskParams& params) {
  return params.mode == MaskMode::kFill
             ? 0
             : sizeof(Cell) * kMaxMaskBoxes * params.cells * params.cells;
}

void mask(const Image& in, const Image& out, const MaskParams& params, const MaskRegion& region,
          std::uint8_t* scratch, const Executor& executor) {
  check_ranges(params);
  const bool hides_inside = params.cover == Cover::kInside;
  const Paint hiding = params.mode == MaskMode::kFill   ? Paint::kColor
                       : params.mode == MaskMode::kBlur ? Paint::kSpline
                                                        : Paint::kMeans;
  const bool fills = hiding == Paint::kColor;
  const Box frame{0, 0, in.width(), in.height()};
  const auto zones = hides_inside && !fills ? region.zones : std::span<const Box>();

  std::array<Patch, kMaxPatches> patches{};
  int count = 0;
  if (!hides_inside && !fills) {
    patches.at(count++) = patch_for({frame, false}, hiding, params.cells);
  }
  std::array<Area, kMaxMaskBoxes> room{};
  for (const Area& area : areas_in(frame, zones, region.boxes, params.cover, room)) {
    patches.at(count++) = patch_for(area, hides_inside ? hiding : Paint::kOriginal, params.cells);
  }

  MaskPlan plan{.plane_count = in.plane_count(),
                .fills = fills,
                .most_cells = params.cells * params.cells,
                .cells = reinterpret_cast<Cell*>(scratch)};
  if (!fills) {
    plan.measured = hides_inside ? count : 1;
  }
  for (int index = 0, components = 0; index < in.plane_count(); ++index) {
    MaskedPlane& plane = plan.planes.at(index);
    plane = {.in = in.plane(index),
             .out = out.plane(index),
             .stencil = region.stencil != nullptr ? stencil_of(region.stencil, in, index)
                                                  : Stencil{.uniform = hides_inside ? 0 : 255},
             .first_component = components};
    std::copy_n(in.color_on(index, params.color).begin(), plane.color.size(), plane.color.begin());
    components += plane.in.channels;
  }
  const auto list = std::span(patches).first(count);
  executor.stream ? cuda::paint_mask(plan, list, *executor.stream) : cpu::paint_mask(plan, list);
}

}  // namespace cudavision
