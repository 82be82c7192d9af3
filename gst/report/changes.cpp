#include "report/changes.h"

#include <algorithm>

namespace cudavision {

std::optional<GstClockTime> ChangeDetector::add(const Source& source, Labels labels,
                                                GstClockTime time, GstClockTime least_duration) {
  std::ranges::sort(labels);  // a detector's order of boxes means nothing

  History& history = histories_[source];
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
