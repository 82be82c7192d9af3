// What GstAnalytics cannot hold of a detector's results, as a meta beside it.
#include <gst/analytics/analytics.h>

#include <algorithm>
#include <span>

#include "meta/record_meta.h"
#include "meta/scene.h"

namespace cudavision {
namespace {

struct DetectorRecord {
  static constexpr const char* kMetaName = "CudaVisionDetections";

  DetectorResults results;
  std::size_t first_object;  // in Scene::objects(), when they were added
};

using DetectorMeta = RecordMeta<DetectorRecord>;

// Tells which objects are whose. GstAnalytics has no lasting name for an entry, and an element that
// crops leaves some out. But the order, the labels and the confidences stay.
class Claims {
 public:
  struct Claim {
    std::size_t detection;  // in the record
    std::size_t object;
  };

  explicit Claims(std::span<const SceneObject> objects) : objects_(objects) {}

  // The record's detections that are still there. Nothing if all are gone.
  std::optional<std::vector<Claim>> claim(const DetectorRecord& record) {
    const std::vector<Detection>& detections = record.results.detections;
    std::vector<Claim> present;
    present.reserve(detections.size());
    if (is_in_place(record)) {
      next_ = record.first_object;
    }
    for (std::size_t index = 0; index < detections.size(); ++index) {
      const auto rest = objects_.subspan(next_);
      const auto found = std::ranges::find_if(
          rest, [&](const SceneObject& object) { return is_same(detections[index], object); });
      if (found != rest.end()) {
        next_ += found - rest.begin();
        present.push_back({index, next_++});
      }
    }
    if (present.empty() && !detections.empty()) {
      return std::nullopt;
    }
    return present;
  }

 private:
  static bool is_same(const Detection& detection, const SceneObject& object) {
    return object.confidence == static_cast<float>(detection.confidence) &&
           object.label == detection.label;
  }

  [[nodiscard]] bool is_in_place(const DetectorRecord& record) const {
    const std::vector<Detection>& detections = record.results.detections;
    return record.first_object >= next_ &&
           record.first_object + detections.size() <= objects_.size() &&
           std::ranges::equal(detections, objects_.subspan(record.first_object, detections.size()),
                              is_same);
  }

  std::span<const SceneObject> objects_;
  std::size_t next_ = 0;
};

// Each object as a detection, with the detector that it counts for.
struct Attribution {
  struct Entry {
    Detection detection;
    const DetectorResults* detector = nullptr;  // none for other people's
    std::size_t object = 0;
  };

  explicit Attribution(const Scene& scene) {
    const std::vector<SceneObject> objects = scene.objects();
    entries.reserve(objects.size());
    for (const SceneObject& object : objects) {
      entries.push_back(
          {{object.box, -1, object.label, object.confidence.value_or(-1), object.track},
           nullptr,
           entries.size()});
    }
    Claims claims(objects);
    for (const DetectorMeta::Shared* record : DetectorMeta::all_on(scene.buffer())) {
      add(**record, claims);
    }
    for (const Track& track : shown_tracks(scene.buffer(), objects)) {
      add(track);
    }
    std::erase_if(entries, [&](const Entry& entry) { return objects[entry.object].is_zone; });
  }

  void add(const DetectorRecord& record, Claims& claims) {
    const DetectorResults& results = record.results;
    const auto present = claims.claim(record);
    detectors.emplace_back(&results, !present);
    for (const auto& [detection, object] : present.value_or(std::vector<Claims::Claim>())) {
      Entry& entry = entries[object];
      entry.detector = &results;
      entry.detection.class_id = results.detections[detection].class_id;
      entry.detection.confidence = results.detections[detection].confidence;
      entry.detection.is_carried = results.detections[detection].is_carried;
    }
  }

  void add(const Track& track) {
    Entry& entry = entries[track.object.value_or(0)];
    entry.detection.class_id = track.class_id;
    entry.detection.is_carried |= track.is_predicted;
    for (const auto& [results, is_lost] : detectors) {
      if (entry.detector == nullptr && results->detector == track.detector) {
        entry.detector = results;
        entry.detection.confidence = track.confidence;
      }
    }
  }

  std::vector<Entry> entries;
  std::vector<std::pair<const DetectorResults*, bool>> detectors;  // and whether its boxes are lost
};

}  // namespace

void Scene::add_detections(DetectorResults results) {
  for (Detection& detection : results.detections) {
    detection.is_carried |= results.is_carried;
  }
  const std::size_t first = add_objects(results.detections);
  DetectorMeta::add(buffer_, {std::move(results), first});
}

std::vector<DetectorResults> Scene::detections() const {
  Attribution found(*this);
  const auto detections_of = [&](const DetectorResults* detector) {
    std::vector<Detection> own;
    for (Attribution::Entry& entry : found.entries) {
      if (entry.detector == detector) {
        own.push_back(std::move(entry.detection));
      }
    }
    return own;
  };
  std::vector<DetectorResults> all;
  for (const auto& [results, is_lost] : found.detectors) {
    all.push_back({results->detector, results->stream_id, results->is_carried,
                   detections_of(results), results->labels});
    if (is_lost) {
      std::ranges::copy(results->detections, std::back_inserter(all.back().detections));
    }
  }
  if (std::vector<Detection> others = detections_of(nullptr); !others.empty()) {
    all.push_back({.detections = std::move(others)});
  }
  return all;
}

TrackerInput Scene::tracker_input(Size frame) const {
  Attribution found(*this);
  TrackerInput input{.is_skipped = !found.detectors.empty()};
  input.candidates.reserve(found.entries.size());
  for (auto& [detection, detector, object] : found.entries) {
    input.is_skipped &= detection.is_carried;
    input.candidates.push_back(
        {std::move(detection), object, detector != nullptr ? detector->detector : ""});
  }
  for (const auto& [results, is_lost] : found.detectors) {
    input.is_skipped &= results->is_carried;
    for (Detection weak : results->weak) {
      weak.box = rescaled(weak.box, results->frame, frame);
      input.candidates.push_back({std::move(weak), std::nullopt, results->detector});
    }
  }
  return input;
}

bool Scene::has_met_detector() const {
  if (!DetectorMeta::all_on(buffer_).empty() ||
      !std::ranges::all_of(objects(), &SceneObject::is_zone)) {
    return true;
  }
  // Analytics with no boxes are a detector's, unless a classifier of ours has put them there.
  return gst_buffer_get_analytics_relation_meta(buffer_) != nullptr &&
         std::ranges::all_of(results(),
                             [](const ClassifierResults& one) { return one.results.empty(); });
}

bool Scene::has_lost_detections() const {
  const auto records = DetectorMeta::all_on(buffer_);
  if (records.empty()) {
    return false;
  }
  const std::vector<SceneObject> all = objects();
  Claims claims(all);
  return std::ranges::any_of(records, [&](const auto* record) { return !claims.claim(**record); });
}

void Scene::move_detections(const Move& move, Size frame) {
  const std::vector<SceneObject> all = objects();
  Claims claims(all);
  for (DetectorMeta::Shared* record : DetectorMeta::all_on(buffer_)) {
    auto moved = std::make_shared<DetectorRecord>(**record);
    DetectorResults& results = moved->results;
    if (const auto present = claims.claim(**record)) {
      results.detections.clear();
      for (const auto& [detection, object] : *present) {
        results.detections.emplace_back((*record)->results.detections[detection]).box =
            all[object].box;
      }
    }
    for (Detection& weak : results.weak) {
      weak.box = move(rescaled(weak.box, results.frame, frame));
    }
    std::erase_if(results.weak, [](const Detection& weak) { return weak.box.is_empty(); });
    results.frame = frame;
    *record = std::move(moved);
  }
}

// It comes before the objects change, while the labels still tell whose they are.
void Scene::rename_detections(const std::vector<Track>& tracks,
                              const std::vector<SceneObject>& all) {
  std::vector<const Track*> track_of(all.size());
  for (const Track& track : tracks) {
    if (track.object) {
      track_of.at(*track.object) = &track;
    }
  }
  Claims claims(all);
  for (DetectorMeta::Shared* record : DetectorMeta::all_on(buffer_)) {
    auto renamed = std::make_shared<DetectorRecord>(**record);
    for (const auto& [index, object] :
         claims.claim(**record).value_or(std::vector<Claims::Claim>())) {
      if (const Track* track = track_of[object]) {
        Detection& detection = renamed->results.detections[index];
        detection = {track->box,           track->class_id, track->label,
                     detection.confidence, track->id,       detection.is_carried};
      }
    }
    renamed->results.weak.clear();  // those that count are objects now
    *record = std::move(renamed);
  }
}

}  // namespace cudavision
