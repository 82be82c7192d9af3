#include "analytics/tracker.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "analytics/assignment.h"
#include "analytics/camera_shift.h"

namespace cudavision {
namespace {

using Target = Tracker::Target;
using Role = Sightings::Role;

// Log-likelihoods: what a box must beat to continue a track, and what counts against it.
constexpr float kStrongBar = 1.5F;
constexpr float kWeakBar = 6;
constexpr float kLostCost = 0.5F;
constexpr float kOtherClassCost = 1.5F;
constexpr float kConfidenceCost = 3;  // for a change from 0 to 1

// A box also continues a track if it overlaps the last one by this much, however it was moving.
constexpr float kSamePlace = 0.5F;
constexpr float kSamePlaceOtherClass = 0.55F;
constexpr float kSamePlaceGain = 4;  // for each further unit of overlap
// An object is at rest while this share of its box lies in an earlier one. So a part may be hidden.
constexpr float kAtRest = 0.75F;

// In seconds.
constexpr float kStillAfter = 4;
constexpr float kCoasting = 0.15F;  // a missed object stays in view
constexpr float kSettling = 0.15F;  // a new track's speed is not known
constexpr float kConfidenceMemory = 0.2F;
constexpr float kLongestDouble = 1;  // two objects pass each other in less

// A pile of boxes would otherwise take a time that grows with its cube.
constexpr std::ptrdiff_t kMostChoices = 12;

float in_seconds(Tracker::Time time) { return std::chrono::duration<float>(time).count(); }

bool is_still(const Target& target) {
  return in_seconds(target.last_seen - target.rest_since) >= kStillAfter;
}

bool lies_within(const Box& box, const Box& other) {
  return area_of(intersection(box, other)) >= kAtRest * area_of(box);
}

// What one track would gain by each box.
class Search {
 public:
  Search(const Target& target, bool is_weak_round, Tracker::Time now, double max_age)
      : target_(target),
        is_weak_round_(is_weak_round),
        is_waiting_(target.was_lost && is_still(target)),
        takes_doubles_(!target.was_lost && in_seconds(now - target.last_alone) < kLongestDouble),
        trusts_motion_(!target.was_lost || in_seconds(now - target.last_seen) <= max_age),
        home_(is_waiting_ ? target.rest : target.last_box),
        expected_(target.motion.expect(
            is_weak_round ? 0.3F : 0.85F,
            (is_weak_round ? kWeakBar : kStrongBar) + (target.was_lost ? kLostCost : 0))) {}

  // The centres of all boxes with a gain lie in it.
  [[nodiscard]] Box area() const {
    const Place mean = target_.motion.place();
    return hull(home_, box_at({mean[0], mean[1], 2 * expected_.reach(0), 2 * expected_.reach(1)}));
  }

  [[nodiscard]] float gain(const Sightings::Entry& seen) const {
    if (seen.is_taken || (seen.role != Role::kStrong) != is_weak_round_) {
      return 0;
    }
    const float by_motion = trusts_motion_ ? expected_.gain(seen.place) : 0;
    const Box& box = seen.given->box;
    if (by_motion == 0 && intersection(box, home_).is_empty()) {
      return 0;
    }
    const bool is_same_class = seen.given->label == target_.label.text();
    if (seen.role == Role::kDouble && !(takes_doubles_ && is_same_class)) {
      return 0;
    }
    return std::max(by_motion - kConfidenceCost * std::abs(seen.confidence - target_.confidence) -
                        (is_same_class ? 0 : kOtherClassCost),
                    gain_by_place(box, is_same_class));
  }

 private:
  [[nodiscard]] float gain_by_place(const Box& box, bool is_same_class) const {
    if (is_weak_round_ && target_.was_lost && !is_waiting_) {
      return 0;
    }
    const auto overlap = static_cast<float>(overlap_of(box, home_));
    // What comes out from behind something is seen in part at first.
    if (is_waiting_ && is_same_class && !is_weak_round_ && lies_within(box, home_)) {
      return kSamePlaceGain * overlap;
    }
    return kSamePlaceGain *
           (overlap - (is_same_class && !is_weak_round_ ? kSamePlace : kSamePlaceOtherClass));
  }

  const Target& target_;
  bool is_weak_round_;
  bool is_waiting_;  // it stood still when it was lost
  bool takes_doubles_;
  bool trusts_motion_;
  Box home_;
  Expectation expected_;
};

Box scaled(const Box& box, Point<float> by) {
  const Place place = place_of(box);
  return box_at({place[0] * by.x, place[1] * by.y, place[2] * by.x, place[3] * by.y});
}

}  // namespace

Target::Target(const Sightings::Entry& seen, Time now)
    : first_seen(now),
      last_seen(now),
      motion(seen.place, seen.confidence),
      confidence(seen.confidence),
      last_alone(now),
      rest(seen.given->box),
      rest_since(now) {}

int Tracker::look(Time now, std::span<const Sighting> sightings, const TrackerOptions& options) {
  for (Target& target : targets_) {
    target.motion.advance(in_seconds(now - now_));
    target.was_lost = !std::exchange(target.sighting, std::nullopt);
  }
  now_ = now;
  Sightings seen(sightings, options.threshold);
  follow_camera(seen);
  match(seen, Round::kStrong, options);
  match(seen, Round::kWeak, options);
  std::erase_if(targets_, [&](const Target& target) { return has_ended(target, options); });
  const int refused = start_tracks(seen);
  for (Target& target : targets_) {
    if (target.id == 0 && target.last_seen - target.first_seen >=
                              std::chrono::duration<double>(options.min_age - 1e-6)) {
      target.id = ++last_id_;
    }
  }
  return refused;
}

void Tracker::follow_camera(Sightings& sightings) {
  std::vector<Place> expected;
  for (const Target& target : targets_) {
    if (!target.was_lost && in_seconds(target.last_seen - target.first_seen) >= kSettling) {
      expected.push_back(target.motion.place());
    }
  }
  std::vector<Place> seen;
  for (const Sightings::Entry& entry : sightings.all()) {
    if (entry.role == Role::kStrong) {
      seen.push_back(entry.place);
    }
  }
  const Point<float> shift = camera_shift(expected, seen);
  for (Target& target : targets_) {
    target.motion.shift(shift);
  }
}

void Tracker::match(Sightings& sightings, Round round, const TrackerOptions& options) {
  const std::span<Sightings::Entry> all = sightings.all();
  std::vector<Pairing> possible;
  for (int row = 0; row < std::ssize(targets_); ++row) {
    if (targets_[row].sighting) {
      continue;
    }
    const Search search(targets_[row], round == Round::kWeak, now_, options.max_age);
    const Place area = place_of(search.area());
    const auto first = std::ssize(possible);
    for (const auto& seen : sightings.between(area[0] - area[2] / 2, area[0] + area[2] / 2)) {
      const float gain = 2 * std::abs(seen.place[1] - area[1]) <= area[3] ? search.gain(seen) : 0;
      if (gain > 0) {
        possible.push_back({row, static_cast<int>(&seen - all.data()), gain});
      }
    }
    if (std::ssize(possible) > first + kMostChoices) {
      std::ranges::nth_element(possible.begin() + first, possible.begin() + first + kMostChoices,
                               possible.end(), std::greater(), &Pairing::gain);
      possible.resize(first + kMostChoices);
    }
  }
  for (const Pairing& pairing : best_pairings(possible, static_cast<int>(all.size()))) {
    Target& target = targets_[pairing.row];
    const Sightings::Entry& seen = all[pairing.column];
    // An object that is found again where its motion did not lead has stopped or turned.
    if (target.was_lost &&
        target.motion.expect(seen.confidence, kStrongBar).gain(seen.place) == 0) {
      target.motion = Motion(seen.place, seen.confidence);
    } else {
      target.motion.correct(seen.place, seen.confidence);
    }
    take(target, all[pairing.column]);
  }
}

void Tracker::take(Target& target, Sightings::Entry& seen) const {
  const Sighting& given = *seen.given;
  const float unseen = in_seconds(now_ - std::exchange(target.last_seen, now_));
  seen.is_taken = true;
  target.sighting = seen.index;
  target.last_box = given.box;
  target.last_confidence = given.confidence;
  target.detector = given.detector;
  target.label.vote(given.label, given.class_id, seen.confidence, unseen);
  target.confidence +=
      (seen.confidence - target.confidence) * unseen / (unseen + kConfidenceMemory);
  if (seen.role != Role::kDouble) {
    target.last_alone = now_;
  }
  if (const Box box = box_at(target.motion.place());
      !lies_within(box, target.rest) && !lies_within(given.box, target.rest)) {
    target.rest = box;
    target.rest_since = now_;
  }
}

bool Tracker::has_ended(const Target& target, const TrackerOptions& options) const {
  if (target.sighting) {
    return false;
  }
  const double unseen = in_seconds(now_ - target.last_seen);
  if (target.id == 0) {
    return unseen > std::min(options.min_age, options.max_age);
  }
  if (is_still(target)) {
    const double rested = in_seconds(target.last_seen - target.rest_since);
    return unseen > std::max(options.max_age, std::min(rested * 3, options.max_still_age));
  }
  const auto is_in_frame = [&](const Box& box) {
    return !intersection(box, {0, 0, frame_.width, frame_.height}).is_empty();
  };
  return unseen > options.max_age ||
         (is_in_frame(target.last_box) && !is_in_frame(box_at(target.motion.place())));
}

int Tracker::start_tracks(Sightings& sightings) {
  std::vector<Sightings::Entry*> unknown;
  for (Sightings::Entry& seen : sightings.all()) {
    if (!seen.is_taken && seen.role == Role::kStrong) {
      unknown.push_back(&seen);
    }
  }
  std::ranges::sort(unknown, {}, &Sightings::Entry::index);
  const std::size_t started = std::min(unknown.size(), kMostTracks - targets_.size());
  for (Sightings::Entry* seen : std::span(unknown).first(started)) {
    take(targets_.emplace_back(*seen, now_), *seen);
  }
  return static_cast<int>(unknown.size() - started);
}

void Tracker::resize(Size frame) {
  const Size old = std::exchange(frame_, frame);
  if (old == frame || std::min({old.width, old.height, frame.width, frame.height}) <= 0) {
    return;
  }
  const Point<float> by{static_cast<float>(frame.width) / static_cast<float>(old.width),
                        static_cast<float>(frame.height) / static_cast<float>(old.height)};
  for (Target& target : targets_) {
    target.motion.scale(by);
    target.last_box = scaled(target.last_box, by);
    target.rest = scaled(target.rest, by);
  }
}

Box Tracker::box_of(const Target& target, Time now) const {
  if (!is_in_view(target, now) && is_still(target)) {
    return target.rest;
  }
  const Box box = box_at(target.motion.place(in_seconds(now - now_)));
  // The boxes of a detector that keeps within the frame stay within it.
  const Box inside = intersection(box, {0, 0, frame_.width, frame_.height});
  const Box& last = target.last_box;
  const bool is_clipped = intersection(last, {0, 0, frame_.width, frame_.height}) == last;
  return is_clipped && !inside.is_empty() ? inside : box;
}

bool Tracker::is_in_view(const Target& target, Time now) {
  const Time unseen = now - target.last_seen;
  return target.sighting ||
         (in_seconds(unseen) <= kCoasting && unseen <= target.last_seen - target.first_seen);
}

}  // namespace cudavision
