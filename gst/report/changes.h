// Turns a flickering row of results into events.
#pragma once

#include <gst/gst.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace cudavision {

class ChangeDetector {
 public:
  using Source = std::pair<std::string, std::string>;  // an element's name and a stream's id
  using Labels = std::vector<std::string>;

  // A frame's labels are an event if they differ from the last event's, and have stayed the same
  // for `least_duration`. For an event, it returns when they first came.
  std::optional<GstClockTime> add(const Source& source, Labels labels, GstClockTime time,
                                  GstClockTime least_duration);

  // What came before a seek says nothing of how long a label has lasted.
  void break_time();

 private:
  struct History {
    Labels reported;
    Labels latest;
    GstClockTime since = GST_CLOCK_TIME_NONE;
  };

  std::map<Source, History> histories_;
};

}  // namespace cudavision
