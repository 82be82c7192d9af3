// Follows objects from frame to frame by their boxes. The two rounds for strong and weak boxes are
// ByteTrack's, the search where an object was last seen is OC-SORT's, and the allowance for a
// camera that moves is BoT-SORT's.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analytics/motion.h"
#include "analytics/sightings.h"
#include "analytics/steady_label.h"

namespace cudavision {

struct TrackerOptions {
  double threshold = 0.5;
  // In seconds.
  double min_age = 0;
  double max_age = 2;
  double max_still_age = 30;
};

class Tracker {
 public:
  using Time = std::chrono::nanoseconds;

  // With those that are lost but remembered.
  static constexpr std::size_t kMostTracks = 2000;

  struct Target {
    Target(const Sightings::Entry& seen, Time now);

    std::uint64_t id = 0;  // from 1; 0 while it is younger than min_age
    SteadyLabel label;
    Time first_seen;
    Time last_seen;
    // Its index among those of the last look(). Without one, it is lost.
    std::optional<int> sighting;
    // These three are of its last sighting.
    Box last_box;
    double last_confidence = -1;
    std::string detector;

    Motion motion;
    float confidence;  // a mean over the last moments
    Time last_alone;   // when its sighting was last no double
    Box rest;          // it has stayed within this box
    Time rest_since;
    bool was_lost = false;  // before the last look()
  };

  // `now` never goes back. Returns how many objects got no track because of kMostTracks.
  int look(Time now, std::span<const Sighting> sightings, const TrackerOptions& options);
  // Gives the size of the frames from now on, or 0 by 0. The tracks are scaled to it.
  void resize(Size frame);
  // Ends all tracks. Their ids are not used again.
  void forget() { targets_.clear(); }

  // In the order of their first sightings.
  [[nodiscard]] const std::vector<Target>& targets() const { return targets_; }
  // These two are for the time of the last look() or a later one.
  [[nodiscard]] Box box_of(const Target& target, Time now) const;
  // Whether it is seen, or was so lately that its box can be trusted.
  [[nodiscard]] static bool is_in_view(const Target& target, Time now);

 private:
  enum class Round : std::uint8_t { kStrong, kWeak };

  void follow_camera(Sightings& sightings);
  void match(Sightings& sightings, Round round, const TrackerOptions& options);
  void take(Target& target, Sightings::Entry& seen) const;
  [[nodiscard]] bool has_ended(const Target& target, const TrackerOptions& options) const;
  int start_tracks(Sightings& sightings);

  std::vector<Target> targets_;
  Time now_{};
  Size frame_;
  std::uint64_t last_id_ = 0;
};

}  // namespace cudavision
