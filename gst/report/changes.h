// Turns a flickering row of results into changes. It follows each track, or else each box.
#pragma once

#include <gst/gst.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "meta/scene.h"

namespace cudavision {

// One result of one frame.
struct Finding {
  std::string label;
  std::optional<Box> box;  // unless it is of the whole frame
  std::string box_label;   // of a box that was classified
  std::optional<TrackId> track;
};

struct Change {
  std::optional<std::size_t> index;  // among the frame's findings; none if the result has gone
  std::optional<Finding> before;     // the label that was reported last, in the latest box
  GstClockTime since;
};

// A box, or the whole frame, through time.
struct Followed {
  Finding latest;
  std::optional<std::size_t> index;  // of that in the last frame; none if it was missing there
  GstClockTime since;                // when it got that label, or went missing
  std::optional<std::string> reported;
  bool is_lost = false;  // its tracker expects it back
};

class ChangeDetector {
 public:
  using Source = std::pair<std::string, std::string>;  // an element's name and a stream's id

  // The results that have come, gone or changed their label, and stayed so for `least_duration`.
  // When the last ones go, that is one change with no box, unless they are tracks. Nothing
  // changes for a track while it is `lost`.
  std::vector<Change> add(const Source& source, const std::vector<Finding>& findings,
                          const std::set<TrackId>& lost, GstClockTime time,
                          GstClockTime least_duration);

  // What came before a seek says nothing of how long a label has lasted.
  void break_time();

 private:
  std::map<Source, std::vector<Followed>> followed_;
};

}  // namespace cudavision
