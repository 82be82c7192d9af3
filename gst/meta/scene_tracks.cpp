// What GstAnalytics cannot hold of a tracker's results, as a meta beside it.
#include <algorithm>
#include <utility>

#include "meta/record_meta.h"
#include "meta/scene.h"

namespace cudavision {
namespace {

struct TrackerRecord {
  static constexpr const char* kMetaName = "CudaVisionTracks";

  std::vector<Track> tracks;  // by id, and with no `object`, as indices do not last
  Size frame;
};

using TrackerMeta = RecordMeta<TrackerRecord>;

std::vector<Track> placed_tracks(const TrackerRecord& record,
                                 const std::vector<SceneObject>& objects, Size frame) {
  std::vector<Track> tracks = record.tracks;
  for (Track& track : tracks) {
    track.box = rescaled(track.box, record.frame, frame);
  }
  for (std::size_t index = 0; index < objects.size(); ++index) {
    if (const std::optional<TrackId> id = objects[index].track) {
      const auto track = std::ranges::lower_bound(tracks, *id, {}, &Track::id);
      if (track != tracks.end() && track->id == *id && track->is_shown) {
        track->object = index;
        track->box = objects[index].box;
      }
    }
  }
  for (Track& track : tracks) {
    track.is_shown = track.object.has_value();
  }
  return tracks;
}

std::vector<Track> foreign_tracks(const std::vector<SceneObject>& objects) {
  std::vector<Track> tracks;
  for (std::size_t index = 0; index < objects.size(); ++index) {
    if (const SceneObject& object = objects[index]; object.track) {
      tracks.push_back({.id = *object.track,
                        .box = object.box,
                        .label = object.label,
                        .confidence = object.confidence.value_or(-1),
                        .is_shown = true,
                        .object = index});
    }
  }
  return tracks;
}

}  // namespace

std::vector<Track> shown_tracks(GstBuffer* buffer, const std::vector<SceneObject>& objects) {
  const auto records = TrackerMeta::all_on(buffer);
  if (records.empty()) {
    return {};
  }
  std::vector<Track> tracks = placed_tracks(**records.back(), objects, {});
  std::erase_if(tracks, [](const Track& track) { return !track.is_shown; });
  return tracks;
}

void Scene::add_tracks(std::vector<Track> tracks, Size frame) {
  rename_detections(tracks);
  show_tracks(tracks);
  for (Track& track : tracks) {
    track.is_shown |= std::exchange(track.object, std::nullopt).has_value();
  }
  if (!std::ranges::is_sorted(tracks, {}, &Track::id)) {
    std::ranges::sort(tracks, {}, &Track::id);
  }
  TrackerMeta::add(buffer_, {std::move(tracks), frame});
}

std::vector<Track> Scene::tracks(Size frame) const {
  const auto records = TrackerMeta::all_on(buffer_);
  return records.empty() ? foreign_tracks(objects())
                         : placed_tracks(**records.back(), objects(), frame);
}

bool Scene::lists_all_tracks() const { return !TrackerMeta::all_on(buffer_).empty(); }

bool Scene::has_met_tracker() const { return lists_all_tracks() || !tracks({}).empty(); }

void Scene::move_tracks(const Move& move, Size frame) {
  for (TrackerMeta::Shared* record : TrackerMeta::all_on(buffer_)) {
    auto moved = std::make_shared<TrackerRecord>(**record);
    for (Track& track : moved->tracks) {
      track.box = move(rescaled(track.box, moved->frame, frame));
    }
    moved->frame = frame;
    *record = std::move(moved);
  }
}

}  // namespace cudavision
