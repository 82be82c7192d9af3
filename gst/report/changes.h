// Turns a flickering row of results into events.
#pragma once

#include <map>

#include "meta/scene.h"

namespace cudavision {

class ChangeDetector {
 public:
  // Results are an event if their best labels differ from the last event's, and have stayed the
  // same for `least_duration`. For an event, it returns when they first came.
  std::optional<GstClockTime> add(const ClassifierResults& found, GstClockTime time,
                                  GstClockTime least_duration);

  // What came before a seek says nothing of how long a label has lasted.
  void break_time();

 private:
  using Labels = std::vector<std::string>;
  struct History {
    Labels reported;
    Labels latest;
    GstClockTime since = GST_CLOCK_TIME_NONE;
  };

  std::map<std::pair<std::string, std::string>, History> histories_;  // by classifier and stream
};

}  // namespace cudavision
