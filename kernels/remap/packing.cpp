#include "remap/packing.h"

#include <algorithm>
#include <span>
#include <utility>

#include "core/parallel.h"
#include "remap/maps.h"

namespace cudavision {
namespace {

class Packer {
 public:
  Packer(const Image& shape, Interpolation interpolation)
      : shape_(shape), error_(patch_error(shape, interpolation)) {}

  // A lens goes on past the frame's edge, but a table does not. A patch that the edge cuts is
  // rough.
  template <class Map>
  void add(const Plane& plane, const Map& map, bool ends_at_edge) {
    const int first = first_patch_of(shape_, plane);
    if (std::exchange(latest_first_, first) == first) {
      return;  // planes of one size share their patches
    }
    patches_.resize(std::max<std::size_t>(patches_.size(), first + PatchGuide::count_for(plane)));
    const int across = divide_up(plane.width, MapPatch::kWidth);
    cpu::for_each_task(
        PatchGuide::count_for(plane), 4 * MapPatch::kWidth * MapPatch::kHeight, [&](int index) {
          const int left = index % across * MapPatch::kWidth;
          const int top = index / across * MapPatch::kHeight;
          if (ends_at_edge &&
              (left + MapPatch::kWidth > plane.width || top + MapPatch::kHeight > plane.height)) {
            return;
          }
          PatchSources sources;
          cpu::on_this_thread(0, MapPatch::kHeight, [=, &sources](int row) {
            for (int column = 0; column < MapPatch::kWidth; ++column) {
              const auto source = map.source(left + column, top + row);
              sources.x[row][column] = source.x;
              sources.y[row][column] = source.y;
            }
          });
          patches_[first + index] = fit_patch(sources, plane, error_);
        });
  }

  // None if more than that share of the patches is rough.
  [[nodiscard]] std::vector<std::byte> bytes(double most_rough) const {
    const auto rough = std::ranges::count(patches_, MapPatch::Kind::kRough, &MapPatch::kind);
    if (static_cast<double>(rough) > most_rough * static_cast<double>(patches_.size())) {
      return {};
    }
    const auto all = std::as_bytes(std::span(patches_));
    return {all.begin(), all.end()};
  }

 private:
  const Image& shape_;
  float error_;
  std::vector<MapPatch> patches_;
  int latest_first_ = -1;
};

}  // namespace

std::vector<std::byte> pack_lens(const Lens& lens, const Image& shape,
                                 Interpolation interpolation) {
  if (needs_double(shape, interpolation)) {
    return {};
  }
  Packer packer(shape, interpolation);
  for_each_lens_plane<double>(
      shape, shape, lens, interpolation,
      [&](int /*index*/, const Plane& plane, const Plane& /*out*/, const auto& map,
          const Sampling& /*sampling*/) { packer.add(plane, map, false); });
  // Where float will do, a whole frame in it takes less time than one rough patch in pairs.
  return packer.bytes(float_will_do_for_lens(shape, interpolation) ? 0 : 0.9);
}

std::vector<std::byte> pack_map(const Point<float>* map, const Image& shape,
                                Interpolation interpolation) {
  // Tables often have sources that lie just half-way between two pixels.
  if (needs_double(shape, interpolation) || interpolation == Interpolation::kNearest) {
    return {};
  }
  Packer packer(shape, interpolation);
  for_each_table_plane(
      shape, shape, map, interpolation,
      [&](int /*index*/, const Plane& plane, const Plane& /*out*/, const auto& table,
          const Sampling& /*sampling*/) { packer.add(plane, table, true); });
  return packer.bytes(0.75);
}

}  // namespace cudavision
