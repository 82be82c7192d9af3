#include "io/events.h"

#include <algorithm>

namespace cudavision {

std::optional<GstClockTime> ChangeDetector::add(const Verdict& verdict, GstClockTime time,
                                                GstClockTime least_duration) {
  Labels labels(verdict.results.size());
  std::ranges::transform(verdict.results, labels.begin(),
                         [](const Result& result) { return result.classes.front().label; });
  std::ranges::sort(labels);  // a detector's order of boxes means nothing

  Track& track = tracks_[{verdict.classifier, verdict.stream_id}];
  if (labels != track.latest || time < track.since) {
    track.latest = std::move(labels);
    track.since = time;
  }
  if (track.latest == track.reported || time - track.since < least_duration) {
    return std::nullopt;
  }
  track.reported = track.latest;
  return track.since;
}

void ChangeDetector::break_time() {
  for (auto& [key, track] : tracks_) {
    track.since = GST_CLOCK_TIME_NONE;  // later than any time
  }
}

}  // namespace cudavision
