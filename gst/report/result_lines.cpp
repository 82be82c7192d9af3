#include "report/result_lines.h"

#include <algorithm>

namespace cudavision {
namespace {

// What other classifiers have left, for a buffer that no cudaclassify has seen.
ClassifierResults foreign_results(const Scene& scene, std::string stream_id) {
  ClassifierResults found{.stream_id = std::move(stream_id)};
  for (Ranking& ranking : scene.rankings()) {
    found.results.push_back({std::move(ranking)});
  }
  for (SceneObject& object : scene.objects()) {
    for (Ranking& ranking : object.rankings) {
      found.results.push_back({std::move(ranking), object.box, object.label, object.track});
    }
  }
  return found;
}

Finding finding_of(const ClassResult& result) {
  return {result.classes.front().label, result.box, result.box_label, result.track};
}

Finding finding_of(const Detection& result) { return {result.label, result.box, "", result.track}; }

// What a cudatrack upstream tells of the frame.
class Tracking {
 public:
  Tracking(const Scene& scene, Size frame) : is_tracked_(scene.lists_all_tracks()) {
    if (!is_tracked_) {
      return;
    }
    zones_ = scene.zones();
    for (const Track& track : scene.tracks(frame)) {
      if (!track.is_shown) {
        lost_.insert(track.id);
      }
    }
  }

  [[nodiscard]] const std::set<TrackId>& lost() const { return lost_; }

  // Such a box would come twice: now, and again with its track.
  [[nodiscard]] bool has_not_taken_up(const Finding& seen) const {
    return is_tracked_ && seen.box && !seen.track &&
           std::ranges::find(zones_, seen.box_label, &Zone::name) == zones_.end();
  }

 private:
  bool is_tracked_;
  std::vector<Zone> zones_;
  std::set<TrackId> lost_;
};

}  // namespace

void ResultLines::write(const Scene& scene, const FrameTime& time, const Choice& choice,
                        LineWriter& writer) {
  if (!clock_.advance(time)) {
    class_changes_.break_time();
    object_changes_.break_time();
  }
  const auto tracking =
      choice.least_duration ? std::optional(Tracking(scene, choice.frame)) : std::nullopt;
  const auto write_source = [&](const auto& source, const std::string& name, auto& results,
                                ChangeDetector& changes) {
    if (!tracking) {
      changes = {};
      for (const auto& result : results) {
        writer.add(source, &result, nullptr);
      }
      return;
    }
    std::erase_if(results,
                  [&](const auto& each) { return tracking->has_not_taken_up(finding_of(each)); });
    std::vector<Finding> findings;
    findings.reserve(results.size());
    for (const auto& result : results) {
      findings.push_back(finding_of(result));
    }
    for (Change& change : changes.add({name, source.stream_id}, findings, tracking->lost(),
                                      clock_.now(), *choice.least_duration)) {
      change.since = clock_.is_stamped() ? change.since : GST_CLOCK_TIME_NONE;
      writer.add(source, change.index ? &results[*change.index] : nullptr, &change);
    }
  };
  if (choice.has_classes) {
    for (ClassifierResults& found : classes_in(scene, choice)) {
      write_source(found, found.classifier, found.results, class_changes_);
    }
  }
  if (choice.has_objects) {
    for (DetectorResults& found : objects_in(scene, choice)) {
      // A warp may have moved one out of the frame.
      std::erase_if(found.detections, [](const Detection& each) { return each.box.is_empty(); });
      write_source(found, found.detector, found.detections, object_changes_);
    }
  }
}

std::vector<ClassifierResults> ResultLines::classes_in(const Scene& scene, const Choice& choice) {
  std::vector<ClassifierResults> all = scene.results();
  is_classified_ |= !all.empty();
  if (all.empty()) {
    all.push_back(foreign_results(scene, stream_id_at(choice.element)));
    is_classified_ |= !all.back().results.empty();
  }
  return all;
}

std::vector<DetectorResults> ResultLines::objects_in(const Scene& scene,
                                                     const Choice& choice) const {
  std::vector<DetectorResults> all = scene.detections();
  // The last entry is that of other people's boxes. An empty one tells that they have gone.
  if (all.empty() || !all.back().detector.empty()) {
    all.emplace_back();
  }
  all.back().stream_id = stream_id_at(choice.element);
  // The readers of a pipeline that classifies those boxes take every line for a class.
  if (choice.has_classes && is_classified_) {
    all.pop_back();
  }
  return all;
}

}  // namespace cudavision
