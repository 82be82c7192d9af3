#include "analytics/target_search.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace cudavision {
namespace {

// Log-likelihoods: what a box must beat to continue a track, and what counts for or against it.
constexpr float kStrongBar = 0.5F;
constexpr float kWeakBar = 3.5F;
constexpr float kNewCredit = 1.5F;  // a track's second box may be far off, as its speed is unknown
constexpr float kLostCost = 0.3F;
constexpr float kWeakLostCost = 5;
constexpr float kOtherClassCost = 1.5F;
constexpr float kSamePlaceGain = 1;  // for an overlap of 1 more than is needed

// A weak box must fit as closely as a strong one, though it counts for less afterwards.
constexpr float kUsualConfidence = 0.8F;
// In the place of kSamePlace, for a weak box or one of another class.
constexpr float kSamePlaceInDoubt = 0.6F;
// The share of a part's box that lies in the whole's, and the seconds that it takes to emerge.
constexpr float kEmerging = 0.65F;
constexpr float kEmergingTime = 0.5F;
// Two objects pass each other in fewer seconds.
constexpr float kLongestDouble = 1;
// A pile of boxes would otherwise take a time that grows with its cube.
constexpr std::ptrdiff_t kMostChoices = 12;

float bar_for(const Target& target, bool is_weak_round) {
  const float bar = is_weak_round ? kWeakBar : kStrongBar;
  if (target.was_lost) {
    return bar + (is_weak_round ? kWeakLostCost : kLostCost);
  }
  return target.first_seen == target.last_seen ? bar - kNewCredit : bar;
}

}  // namespace

TargetSearch::TargetSearch(const Target& target, MatchRound round, TrackerTime now, double max_age)
    : target_(target),
      is_weak_round_(round == MatchRound::kWeak),
      is_new_(seconds_between(target.first_seen, now) < kEmergingTime),
      is_waiting_(target.was_lost && target.is_still()),
      takes_doubles_(!target.was_lost && seconds_between(target.last_alone, now) < kLongestDouble),
      trusts_motion_(!target.was_lost || seconds_between(target.last_seen, now) <= max_age),
      home_(is_waiting_      ? target.rest
            : is_weak_round_ ? box_at(target.motion.place())
                             : target.last_box),
      expected_(target.motion.expect(kUsualConfidence, bar_for(target, is_weak_round_))) {}

void TargetSearch::add_pairings(int row, Sightings& sightings,
                                std::vector<Pairing>& pairings) const {
  // The centres of the boxes that are worth a look.
  Place near = place_of(home_);
  if (is_new_) {
    near[2] = near[3] = 2 * std::max(near[2], near[3]);
  }
  const auto [x, y, width, height] = place_of(hull(box_at(near), expected_.reach()));
  const auto first = std::ssize(pairings);
  for (const Sightings::Entry& seen : sightings.between(x - width / 2, x + width / 2)) {
    if (const float own = 2 * std::abs(seen.place[1] - y) <= height ? gain(seen) : 0; own > 0) {
      pairings.push_back({row, static_cast<int>(&seen - sightings.all().data()), own});
    }
  }
  if (const auto last = first + kMostChoices; std::ssize(pairings) > last) {
    std::ranges::nth_element(pairings.begin() + first, pairings.begin() + last, pairings.end(),
                             std::greater(), &Pairing::gain);
    pairings.resize(last);
  }
}

float TargetSearch::gain(const Sightings::Entry& seen) const {
  if (seen.is_taken || (seen.role != Sightings::Role::kStrong) != is_weak_round_) {
    return 0;
  }
  const float by_motion = trusts_motion_ ? expected_.gain(seen.place) : 0;
  const Box& box = seen.given->box;
  if (by_motion == 0 && intersection(box, home_).is_empty()) {
    return 0;
  }
  const bool is_same_class = seen.given->label == target_.label.text();
  if (seen.role == Sightings::Role::kDouble && !(takes_doubles_ && is_same_class)) {
    return 0;
  }
  return std::max(by_motion - (is_same_class ? 0 : kOtherClassCost),
                  gain_by_place(box, is_same_class));
}

// An object can stop dead, or turn while it is hidden.
float TargetSearch::gain_by_place(const Box& box, bool is_same_class) const {
  if (is_weak_round_ && target_.was_lost && !is_waiting_) {
    return 0;
  }
  const bool is_sure = is_same_class && !is_weak_round_;
  // What comes into the picture, or out from behind something, is seen in part at first.
  const bool is_emerging = (is_new_ && !is_weak_round_ && lies_within(home_, box, kEmerging)) ||
                           (is_waiting_ && is_sure && lies_within(box, home_, kEmerging));
  const float needed = is_emerging ? 0 : is_sure ? kSamePlace : kSamePlaceInDoubt;
  return kSamePlaceGain * (static_cast<float>(overlap_of(box, home_)) - needed);
}

}  // namespace cudavision
