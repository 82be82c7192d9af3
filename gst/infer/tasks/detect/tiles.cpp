#include "infer/tasks/detect/tiles.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <map>
#include <stdexcept>

#include "readers/regex.h"

namespace cudavision {
namespace {

constexpr double kTileOverlap = 0.2;  // of a tile's side
// Two views of one object differ more than two boxes from one view, as one may be far coarser.
constexpr double kSameObject = 0.4;

// Tiles start on even pixels, where subsampled chroma does. The last ends with the frame.
std::vector<std::pair<int, int>> spans_along(int length, int count) {
  const auto wanted = static_cast<int>(std::ceil(length / (count - (count - 1) * kTileOverlap)));
  const int last_start = (length - wanted) / 2 * 2;
  std::vector<std::pair<int, int>> spans;
  for (int index = 0; index < count; ++index) {
    const int start = last_start / 2 * index / std::max(count - 1, 1) * 2;
    spans.emplace_back(start, start + length - last_start);
  }
  return spans;
}

struct MergedObject {
  Sighting best;
  std::vector<Box> parts;  // that have seen it
};

// How alike they are, where both parts could see.
double likeness(const MergedObject& object, const Sighting& other) {
  if (std::ranges::count(object.parts, other.part) > 0) {
    return 0;  // the model has told them apart
  }
  const Box common = intersection(object.best.part, other.part);
  const Box known = intersection(object.best.detection.box, common);
  const Box seen = intersection(other.detection.box, common);
  if (other.is_cut && !object.best.is_cut && !seen.is_empty()) {
    return area_of(intersection(known, seen)) / area_of(seen);  // it may be any piece of it
  }
  return overlap_of(known, seen);
}

// In a coarser view, small neighbours can run together into one box.
bool blurs_several(const Sighting& coarse, const std::vector<MergedObject>& objects) {
  const Box& box = coarse.detection.box;
  double covered = 0;
  double their_area = 0;
  for (const MergedObject& object : objects) {
    const Box common = intersection(box, object.best.detection.box);
    if (area_of(object.parts.front()) < area_of(coarse.part) && !common.is_empty()) {
      covered += area_of(common);
      their_area += area_of(object.best.detection.box);
    }
  }
  return covered >= kSameObject * area_of(box) && their_area >= area_of(box);
}

}  // namespace

TileGrid parse_tiles(const std::string& text) {
  const std::vector<std::string> counts =
      Regex(R"(^\s*([1-8])\s*(?:[xX]\s*([1-8])\s*)?$)").find(text.empty() ? "1" : text);
  if (counts.empty()) {
    throw std::invalid_argument(std::format(
        "tiles is \"{:.40}\", but must be columns and rows from 1 to 8, such as 3x2.", text));
  }
  return {std::stoi(counts[1]), std::stoi(counts.back())};
}

std::vector<Box> parts_of(Size frame, TileGrid grid) {
  std::vector<Box> parts{{0, 0, frame.width, frame.height}};
  for (const auto& [top, bottom] : spans_along(frame.height, grid.rows)) {
    for (const auto& [left, right] : spans_along(frame.width, grid.columns)) {
      if (const Box tile{left, top, right, bottom}; std::ranges::count(parts, tile) == 0) {
        parts.push_back(tile);
      }
    }
  }
  return parts;
}

std::vector<Detection> merge_sightings(std::vector<Sighting> sightings) {
  // An object's box comes from a view of all of it, and from the closest such view.
  std::ranges::stable_sort(sightings, {}, [](const Sighting& each) {
    return std::tuple(each.is_weak, each.is_cut, area_of(each.part), -each.detection.confidence);
  });
  std::map<int, std::vector<MergedObject>> by_class;
  for (const Sighting& sighting : sightings) {
    std::vector<MergedObject>& objects = by_class[sighting.detection.class_id];
    const auto same = std::ranges::max_element(
        objects, {}, [&](const MergedObject& object) { return likeness(object, sighting); });
    if (same == objects.end() || likeness(*same, sighting) < kSameObject) {
      if (!blurs_several(sighting, objects)) {
        objects.push_back({sighting, {sighting.part}});
      }
      continue;
    }
    Detection& known = same->best.detection;
    known.confidence = std::max(known.confidence, sighting.detection.confidence);
    same->parts.push_back(sighting.part);
    if (same->best.is_cut && same->best.is_weak == sighting.is_weak) {
      known.box = hull(known.box, sighting.detection.box);
      same->best.part = hull(same->best.part, sighting.part);
    }
  }
  std::vector<Detection> detections;
  for (const auto& [class_id, objects] : by_class) {
    for (const MergedObject& object : objects) {
      detections.push_back(object.best.detection);
    }
  }
  std::ranges::stable_sort(detections, std::greater{}, &Detection::confidence);
  return detections;
}

}  // namespace cudavision
