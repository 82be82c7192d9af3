#include "report/changes.h"

#include <algorithm>

namespace cudavision {

std::optional<GstClockTime> ChangeDetector::add(const ClassifierResults& found, GstClockTime time,
                                                GstClockTime least_duration) {
  Labels labels(found.results.size());
  std::ranges::transform(found.results, labels.begin(),
                         [](const ClassResult& result) { return result.classes.front().label; });
  std::ranges::sort(labels);  // a detector's order of boxes means nothing

  History& history = histories_[{found.classifier, found.stream_id}];
  if (labels != history.latest || time < history.since) {
    history.latest = std::move(labels);
    history.since = time;
  }
  if (history.latest == history.reported || time - history.since < least_duration) {
    return std::nullopt;
  }
  history.reported = history.latest;
  return history.since;
}

void ChangeDetector::break_time() {
  for (auto& [key, history] : histories_) {
    history.since = GST_CLOCK_TIME_NONE;  // later than any time
  }
}

}  // namespace cudavision
