// Follows objects from frame to frame by their boxes. The two rounds for strong and weak boxes are
// ByteTrack's, the search where an object was last seen is OC-SORT's, and the allowance for a
// camera that moves is BoT-SORT's.
#pragma once

#include <span>
#include <vector>

#include "analytics/target_search.h"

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
  // With those that are lost but remembered.
  static constexpr std::size_t kMostTracks = 2000;

  // Takes what a detector has found. `now` never goes back. Returns how many objects got no track
  // because of kMostTracks.
  int look(TrackerTime now, std::span<const FoundBox> found, const TrackerOptions& options);
  // Gives the size of the frames from now on, or 0 by 0. The tracks are scaled to it.
  void resize(Size frame);
  // Ends all tracks. Their ids are not used again.
  void forget() { targets_.clear(); }

  // In the order of their first sightings.
  [[nodiscard]] const std::vector<Target>& targets() const { return targets_; }
  [[nodiscard]] std::uint64_t last_id() const { return last_id_; }
  // At the time of the last look(), or a later one.
  [[nodiscard]] Box box_of(const Target& target, TrackerTime now) const;

 private:
  void follow_camera(Sightings& sightings);
  void match(Sightings& sightings, MatchRound round, double max_age);
  [[nodiscard]] bool has_ended(const Target& target, const TrackerOptions& options) const;
  int start_tracks(Sightings& sightings);
  [[nodiscard]] Box in_frame(const Box& box) const;

  std::vector<Target> targets_;
  TrackerTime now_{};
  Size frame_;
  std::uint64_t last_id_ = 0;
};

}  // namespace cudavision
