// Zones, lines and their events, as metas of our own.
#include <algorithm>
#include <cmath>

#include "meta/record_meta.h"
#include "meta/scene.h"

namespace cudavision {
namespace {

struct ZoneRecord {
  static constexpr const char* kMetaName = "CudaVisionZones";
  std::vector<Zone> items;
};

struct EventRecord {
  static constexpr const char* kMetaName = "CudaVisionEvents";
  std::vector<SceneEvent> items;
};

template <class Record>
auto items_on(GstBuffer* buffer) {
  decltype(Record::items) all;
  for (const auto* record : RecordMeta<Record>::all_on(buffer)) {
    all.insert(all.end(), (*record)->items.begin(), (*record)->items.end());
  }
  return all;
}

// Of the part that is in the frame.
Box box_around(const std::vector<Point<double>>& points, Size frame) {
  const auto [left, right] = std::ranges::minmax(points, {}, &Point<double>::x);
  const auto [top, bottom] = std::ranges::minmax(points, {}, &Point<double>::y);
  const auto pixel = [](double share, int length) {
    return static_cast<int>(std::lround(std::clamp(share, 0.0, 1.0) * length));
  };
  return {pixel(left.x, frame.width), pixel(top.y, frame.height), pixel(right.x, frame.width),
          pixel(bottom.y, frame.height)};
}

}  // namespace

void Scene::add_zones(std::vector<Zone> zones, Size frame) {
  for (const Zone& zone : zones) {
    if (zone.is_closed && !zone.points.empty()) {
      add_zone_box(zone.name, box_around(zone.points, frame));
    }
  }
  RecordMeta<ZoneRecord>::add(buffer_, {std::move(zones)});
}

std::vector<Zone> Scene::zones() const { return items_on<ZoneRecord>(buffer_); }

void Scene::add_events(std::vector<SceneEvent> events) {
  if (!events.empty()) {
    RecordMeta<EventRecord>::add(buffer_, {std::move(events)});
  }
}

std::vector<SceneEvent> Scene::events() const { return items_on<EventRecord>(buffer_); }

}  // namespace cudavision
