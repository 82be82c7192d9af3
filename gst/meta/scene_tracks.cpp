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

// An element that crops or pads moves the objects, and knows nothing of the boxes beside them.
Box moved_along(const Box& box, const Box& from, const Box& to) {
  return box.is_empty()
             ? box
             : Box{box.left + to.left - from.left, box.top + to.top - from.top,
                   box.right + to.right - from.right, box.bottom + to.bottom - from.bottom};
}

std::vector<Track> placed_tracks(const TrackerRecord& record,
                                 const std::vector<SceneObject>& objects, Size frame) {
  std::vector<Track> tracks = record.tracks;
  for (Track& track : tracks) {
    track.box = rescaled(track.box, record.frame, frame);
    track.detected_box = rescaled(track.detected_box, record.frame, frame);
  }
  for (std::size_t index = 0; index < objects.size(); ++index) {
    if (const std::optional<TrackId> id = objects[index].track) {
      const auto track = std::ranges::lower_bound(tracks, *id, {}, &Track::id);
      if (track != tracks.end() && track->id == *id && track->is_shown) {
        track->object = index;
        track->detected_box = moved_along(track->detected_box, track->box, objects[index].box);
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
  const std::vector<SceneObject> detected = objects();
  rename_detections(tracks, detected);
  show_tracks(tracks);
  for (Track& track : tracks) {
    const std::optional<std::size_t> taken = std::exchange(track.object, std::nullopt);
    track.is_shown |= taken.has_value();
    track.detected_box = taken ? detected[*taken].box : Box();
    track.detected_label = taken ? detected[*taken].label : "";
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
      for (Box* box : {&track.box, &track.detected_box}) {
        *box = box->is_empty() ? *box : move(rescaled(*box, moved->frame, frame));
      }
    }
    moved->frame = frame;
    *record = std::move(moved);
  }
}

}  // namespace cudavision
