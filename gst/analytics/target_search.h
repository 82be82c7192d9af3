// Which of a frame's boxes could continue one track, and how much each would gain.
#pragma once

#include <vector>

#include "analytics/assignment.h"
#include "analytics/target.h"

namespace cudavision {

enum class MatchRound : std::uint8_t { kStrong, kWeak };

// Two boxes of one class that overlap by more than this are of one object.
constexpr float kSamePlace = 0.5F;

class TargetSearch {
 public:
  TargetSearch(const Target& target, MatchRound round, TrackerTime now, double max_age);

  // Appends the best few. Their columns are indices in sightings.all().
  void add_pairings(int row, Sightings& sightings, std::vector<Pairing>& pairings) const;

 private:
  [[nodiscard]] float gain(const Sightings::Entry& seen) const;
  [[nodiscard]] float gain_by_place(const Box& box, bool is_same_class) const;

  const Target& target_;
  bool is_weak_round_;
  bool is_new_;
  bool is_waiting_;  // it stood still when it was lost
  bool takes_doubles_;
  bool trusts_motion_;
  Box home_;  // a box that overlaps this well needs no fitting motion
  Expectation expected_;
};

}  // namespace cudavision
