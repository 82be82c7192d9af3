// How one object passes one line or one zone. Near the line or the edge, within a margin, a box's
// jitter cannot be told from a move, so nothing is decided there.
#pragma once

#include <gst/gst.h>

#include "analytics/outline.h"

namespace cudavision::counting {

// An object's move from where it was last seen. On its first frame, it has no length.
struct Stride {
  Segment path;
  double margin;  // in pixels
  GstClockTime now;
};

class LinePassage {
 public:
  // These return 1 for a crossing from the left to the right, -1 for the other way, or else 0.
  int follow(const Segment& line, const Stride& stride);
  // For an object that is gone, perhaps before it was clear of the line.
  [[nodiscard]] int end() const;

 private:
  // Offsets from the line, in margins. `start_` is the last that was clear of it, or the first.
  std::optional<double> start_;
  double latest_ = 0;
  // Since then, between the line's ends.
  int crossings_ = 0;
  int net_crossings_ = 0;
};

class ZonePassage {
 public:
  struct Outcome {
    bool is_visiting = false;  // at some time during the stride
    bool leaves = false;
  };

  Outcome follow(const Outline& zone, const Stride& stride);

  // Of the visit that is going on or has just ended, up to when it was last seen inside.
  [[nodiscard]] GstClockTime duration() const { return last_inside_ - first_inside_; }

 private:
  bool has_entered_ = false;
  bool was_inside_ = false;  // on the last frame, by however little
  GstClockTime first_inside_ = 0;
  GstClockTime last_inside_ = 0;
};

}  // namespace cudavision::counting
