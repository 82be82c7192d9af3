#include "mask/mask.h"

#include <algorithm>
#include <tuple>

#include "mask/passes.h"
#include "options/filter_options.h"
#include "planes/planes.h"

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

// A chroma sample is hidden if any of its pixels is, so boxes that hide grow to whole samples, and
// those that reveal shrink.
Box on_plane(const Box& box, const Image& frame, const Plane& plane, bool reveals) {
  const auto begin = [=](int pixel, int shift) {
    return reveals ? divide_up(pixel, 1 << shift) : pixel >> shift;
  };
  const auto end = [=](int pixel, int shift, int pixels) {
    return reveals && pixel < pixels ? pixel >> shift : divide_up(pixel, 1 << shift);
  };
  return {begin(box.left, plane.shift_x), begin(box.top, plane.shift_y),
          end(box.right, plane.shift_x, frame.width()),
          end(box.bottom, plane.shift_y, frame.height())};
}

// Cells are about square, and never less than two pixels wide, which would hide nothing.
Patch patch_for(const Area& area, const Box& box, int cells) {
  const int longer = std::max(area.box.width(), area.box.height());
  const auto cells_along = [&](int pixels) {
    const int in_proportion = (2 * cells * pixels + longer) / (2 * longer);
    return static_cast<std::uint8_t>(std::max(std::min(in_proportion, pixels / 2), 1));
  };
  return {static_cast<std::int16_t>(box.left),
          static_cast<std::int16_t>(box.top),
          static_cast<std::int16_t>(box.right),
          static_cast<std::int16_t>(box.bottom),
          cells_along(area.box.width()),
          cells_along(area.box.height()),
          area.is_solid};
}

void fill_by_stencil(const MaskedPlane& plane, std::optional<Queue> queue) {
  queue ? cuda::fill_by_stencil(plane, *queue) : cpu::fill_by_stencil(plane);
}

void paint_areas(const Image& frame, const MaskedPlane& plane, std::span<const Area> areas,
                 Paint paint, int cells, Cell* scratch, const Executor& executor) {
  Patches patches{.paint = paint, .most_cells = cells * cells, .cells = scratch};
  for (const Area& area : areas) {
    const Box box = on_plane(area.box, frame, plane.in, paint == Paint::kOriginal);
    if (!box.is_empty()) {
      patches.list.at(patches.count++) = patch_for(area, box, cells);
    }
  }
  if (patches.count == 0) {
    return;
  }
  if (paint == Paint::kMeans || paint == Paint::kSpline) {
    executor.stream ? cuda::measure_cells(plane.in, patches, *executor.stream)
                    : cpu::measure_cells(plane.in, patches);
  }
  executor.stream ? cuda::paint_patches(plane, patches, *executor.stream)
                  : cpu::paint_patches(plane, patches);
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
  const std::array whole_frame{Area{{0, 0, in.width(), in.height()}, false}};
  const auto zones = hides_inside && !fills ? region.zones : std::span<const Box>();
  std::array<Area, kMaxMaskBoxes> room{};
  const auto areas = areas_in(whole_frame[0].box, zones, region.boxes, params.cover, room);
  auto* cells = reinterpret_cast<Cell*>(scratch);

  for (int index = 0; index < in.plane_count(); ++index) {
    MaskedPlane plane{in.plane(index), out.plane(index),
                      region.stencil != nullptr ? stencil_of(region.stencil, in, index)
                                                : Stencil{.uniform = hides_inside ? 0 : 255}};
    std::copy_n(in.color_on(index, params.color).begin(), plane.color.size(), plane.color.begin());
    const std::optional<Queue> queue = executor.for_plane(index);
    fills ? fill_by_stencil(plane, queue) : copy_plane(plane.in, plane.out, queue);
    if (!hides_inside && !fills) {
      paint_areas(in, plane, whole_frame, hiding, params.cells, cells, executor);
    }
    paint_areas(in, plane, areas, hides_inside ? hiding : Paint::kOriginal, params.cells, cells,
                executor);
  }
}

}  // namespace cudavision
