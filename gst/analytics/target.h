// What the tracker knows of one object.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "analytics/motion.h"
#include "analytics/sightings.h"
#include "analytics/steady_label.h"

namespace cudavision {

using TrackerTime = std::chrono::nanoseconds;

inline float seconds_between(TrackerTime from, TrackerTime to) {
  return std::chrono::duration<float>(to - from).count();
}

// Whether that share of it does.
bool lies_within(const Box& box, const Box& other, float share);

struct Target {
  Target(const Sightings::Entry& seen, TrackerTime now);

  void continue_with(const Sightings::Entry& seen, TrackerTime now);
  // The frames have changed their size.
  void scale(Point<float> by);

  // Whether it had stood in one place for some seconds when it was last seen.
  [[nodiscard]] bool is_still() const;
  // Whether it is seen, or was so lately and so clearly that the detector has probably missed it.
  [[nodiscard]] bool is_in_view(TrackerTime now) const;

  std::uint64_t id = 0;  // from 1; 0 while it is younger than min_age
  SteadyLabel label;
  Motion motion;
  TrackerTime first_seen;
  TrackerTime last_seen;
  TrackerTime last_alone;  // when its sighting was last no double

  // Its index among those of the detector's last frame. Without one, it is lost.
  std::optional<int> sighting;
  bool was_lost = false;  // in the frame before that

  // Of its last sighting.
  Box last_box;
  double last_confidence = -1;
  std::string detector;

  float confidence;  // a mean over the last moments
  float best_confidence;

  Box rest;  // it has stayed within this box
  TrackerTime rest_since;

 private:
  void record(const Sightings::Entry& seen, float seconds_unseen);
};

}  // namespace cudavision
