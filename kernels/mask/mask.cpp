#include "mask/mask.h"

#include <algorithm>
#include <format>
#include <stdexcept>
#include <tuple>

#include "mask/passes.h"
#include "planes/planes.h"

namespace cudavision {
namespace {

struct Area {
  Box box;
  bool is_solid;
};

// The zones and boxes that get a patch, in the order of painting: solid over others, and larger,
// which hide more, over smaller.
class Areas {
 public:
  Areas(const Image& frame, Cover cover)
      : frame_{0, 0, frame.width(), frame.height()}, cover_(cover) {}

  void add(std::span<const Box> boxes, bool is_solid) {
    for (const Box& box : boxes) {
      add({intersection(box, frame_), is_solid});
    }
  }

  std::span<const Area> in_order() {
    if (cover_ == Cover::kInside && !surplus_.box.is_empty()) {
      list_.at(count_++) = surplus_;
    }
    const auto areas = std::span(list_).first(count_);
    std::ranges::sort(areas, {}, [](const Area& area) {
      return std::tuple(area.is_solid, size_of(area), area.box.top, area.box.left, area.box.right);
    });
    return areas;
  }

 private:
  static int size_of(const Area& area) { return area.box.width() * area.box.height(); }

  void add(Area area) {
    if (area.box.is_empty()) {
      return;
    }
    if (count_ < list_.size() - 1) {
      list_.at(count_++) = area;
      return;
    }
    Area& smallest = *std::ranges::min_element(std::span(list_).first(count_), {}, size_of);
    if (size_of(smallest) < size_of(area)) {
      std::swap(smallest, area);
    }
    surplus_ = {hull(surplus_.box, area.box), surplus_.is_solid || area.is_solid};
  }

  Box frame_;
  Cover cover_;
  std::array<Area, kMaxMaskBoxes> list_{};
  std::size_t count_ = 0;
  Area surplus_{};
};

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

class PlaneMasker {
 public:
  PlaneMasker(const Image& in, const Image& out, int index, const MaskParams& params,
              std::uint8_t* scratch, const Executor& executor)
      : frame_(in),
        plane_{in.plane(index), out.plane(index)},
        cells_(params.cells),
        scratch_(scratch),
        executor_(executor),
        first_queue_(executor.for_plane(index)) {
    const PlaneColor color = in.color_on(index, params.color);
    std::copy_n(color.begin(), plane_.color.size(), plane_.color.begin());
  }

  void use(const Stencil& stencil) { plane_.stencil = stencil; }

  void copy() const { copy_plane(plane_.in, plane_.out, first_queue_); }

  void fill() const {
    first_queue_ ? cuda::fill_by_stencil(plane_, *first_queue_) : cpu::fill_by_stencil(plane_);
  }

  void paint(std::span<const Area> areas, Paint paint) const {
    Patches patches{
        .paint = paint, .most_cells = cells_ * cells_, .cells = reinterpret_cast<Cell*>(scratch_)};
    for (const Area& area : areas) {
      const Box box = on_plane(area.box, frame_, plane_.in, paint == Paint::kOriginal);
      if (!box.is_empty()) {
        patches.list.at(patches.count++) = patch_for(area, box);
      }
    }
    if (patches.count == 0) {
      return;
    }
    if (paint == Paint::kMeans || paint == Paint::kSpline) {
      executor_.stream ? cuda::measure_cells(plane_.in, patches, *executor_.stream)
                       : cpu::measure_cells(plane_.in, patches);
    }
    executor_.stream ? cuda::paint_patches(plane_, patches, *executor_.stream)
                     : cpu::paint_patches(plane_, patches);
  }

 private:
  // Cells are about square, and never less than two pixels wide, which would hide nothing.
  [[nodiscard]] Patch patch_for(const Area& area, const Box& box) const {
    const int longer = std::max(area.box.width(), area.box.height());
    const auto cells_along = [&](int pixels) {
      const int in_proportion = (2 * cells_ * pixels + longer) / (2 * longer);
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

  const Image& frame_;
  MaskedPlane plane_;
  int cells_;
  std::uint8_t* scratch_;
  Executor executor_;
  std::optional<Queue> first_queue_;
};

}  // namespace

std::size_t mask_scratch_bytes(const MaskParams& params) {
  return params.mode == MaskMode::kFill
             ? 0
             : sizeof(Cell) * kMaxMaskBoxes * params.cells * params.cells;
}

void mask(const Image& in, const Image& out, const MaskParams& params, const MaskRegion& region,
          std::uint8_t* scratch, const Executor& executor) {
  if (params.cells < 1 || params.cells > kMaxMaskCells) {
    throw std::invalid_argument(
        std::format("cells is {}, but must be from 1 to {}.", params.cells, kMaxMaskCells));
  }
  const bool hides_inside = params.cover == Cover::kInside;
  const Paint hiding = params.mode == MaskMode::kFill   ? Paint::kColor
                       : params.mode == MaskMode::kBlur ? Paint::kSpline
                                                        : Paint::kMeans;
  Areas gathered(in, params.cover);
  if (hides_inside && hiding != Paint::kColor) {
    gathered.add(region.zones, false);
  }
  gathered.add(region.boxes, true);
  const std::span<const Area> areas = gathered.in_order();
  const std::array whole_frame{Area{{0, 0, in.width(), in.height()}, false}};

  for (int index = 0; index < in.plane_count(); ++index) {
    PlaneMasker masker(in, out, index, params, scratch, executor);
    masker.use(region.stencil != nullptr ? stencil_of(region.stencil, in, index)
                                         : Stencil{.uniform = hides_inside ? 0 : 255});
    hiding == Paint::kColor ? masker.fill() : masker.copy();
    if (!hides_inside && hiding != Paint::kColor) {
      masker.paint(whole_frame, hiding);
    }
    masker.paint(areas, hides_inside ? hiding : Paint::kOriginal);
  }
}

}  // namespace cudavision
