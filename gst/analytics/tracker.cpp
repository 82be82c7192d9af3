#include "analytics/tracker.h"

#include <algorithm>
#include <utility>

#include "analytics/camera_shift.h"

namespace cudavision {
namespace {

// For this many seconds, too little is known of a new track's speed to judge the camera's by it.
constexpr float kSettling = 0.15F;
// A still object is remembered for this many times as long as it has stood.
constexpr double kStillMemory = 3;
// Timestamps are rounded, in some containers to milliseconds.
constexpr double kRoundedTime = 0.001;

bool repeats_a_tracked_box(const Sightings::Entry& seen, Sightings& sightings) {
  const auto [x, y, width, height] = seen.place;
  return std::ranges::any_of(
      sightings.between(x - width / 2, x + width / 2), [&](const Sightings::Entry& other) {
        return other.is_taken && overlap_of(other.given->box, seen.given->box) > kSamePlace &&
               other.given->label == seen.given->label;
      });
}

}  // namespace

int Tracker::look(TrackerTime now, std::span<const FoundBox> found, const TrackerOptions& options) {
  for (Target& target : targets_) {
    target.motion.advance(seconds_between(now_, now));
    target.was_lost = !std::exchange(target.sighting, std::nullopt);
  }
  now_ = now;
  Sightings sightings(found, options.threshold);
  follow_camera(sightings);
  match(sightings, MatchRound::kStrong, options.max_age);
  match(sightings, MatchRound::kWeak, options.max_age);
  std::erase_if(targets_, [&](const Target& target) { return has_ended(target, options); });
  const int refused = start_tracks(sightings);
  for (Target& target : targets_) {
    if (target.id == 0 &&
        seconds_between(target.first_seen, target.last_seen) + kRoundedTime >= options.min_age) {
      target.id = ++last_id_;
    }
  }
  return refused;
}

void Tracker::follow_camera(Sightings& sightings) {
  std::vector<Place> expected;
  expected.reserve(targets_.size());
  for (const Target& target : targets_) {
    if (!target.was_lost && seconds_between(target.first_seen, target.last_seen) >= kSettling) {
      expected.push_back(target.motion.place());
    }
  }
  std::vector<Place> seen;
  seen.reserve(sightings.all().size());
  for (const Sightings::Entry& entry : sightings.all()) {
    if (entry.role == Sightings::Role::kStrong) {
      seen.push_back(entry.place);
    }
  }
  const Point<float> shift = camera_shift(expected, seen);
  for (Target& target : targets_) {
    target.motion.shift(shift);
  }
}

void Tracker::match(Sightings& sightings, MatchRound round, double max_age) {
  std::vector<Pairing> possible;
  for (int row = 0; row < std::ssize(targets_); ++row) {
    if (!targets_[row].sighting) {
      TargetSearch(targets_[row], round, now_, max_age).add_pairings(row, sightings, possible);
    }
  }
  const std::span<Sightings::Entry> all = sightings.all();
  for (const auto& [row, column, gain] : best_pairings(possible, static_cast<int>(all.size()))) {
    targets_[row].continue_with(all[column], now_);
    all[column].is_taken = true;
  }
}

bool Tracker::has_ended(const Target& target, const TrackerOptions& options) const {
  if (target.sighting) {
    return false;
  }
  const double unseen = seconds_between(target.last_seen, now_) - kRoundedTime;
  if (target.id == 0) {
    return unseen > std::min(options.min_age, options.max_age);
  }
  if (target.is_still()) {
    const double rested = seconds_between(target.rest_since, target.last_seen);
    return unseen >
           std::max(options.max_age, std::min(kStillMemory * rested, options.max_still_age));
  }
  const bool has_left =
      !in_frame(target.last_box).is_empty() && in_frame(box_at(target.motion.place())).is_empty();
  return has_left || unseen > options.max_age;
}

int Tracker::start_tracks(Sightings& sightings) {
  std::vector<const Sightings::Entry*> unknown;
  for (const Sightings::Entry& seen : sightings.all()) {
    if (!seen.is_taken && seen.role == Sightings::Role::kStrong &&
        !repeats_a_tracked_box(seen, sightings)) {
      unknown.push_back(&seen);
    }
  }
  std::ranges::sort(unknown, {}, &Sightings::Entry::index);
  const std::size_t started = std::min(unknown.size(), kMostTracks - targets_.size());
  for (const Sightings::Entry* seen : std::span(unknown).first(started)) {
    targets_.emplace_back(*seen, now_);
  }
  return static_cast<int>(unknown.size() - started);
}

void Tracker::resize(Size frame) {
  const Size old = std::exchange(frame_, frame);
  if (old == frame || std::min({old.width, old.height, frame.width, frame.height}) <= 0) {
    return;
  }
  for (Target& target : targets_) {
    target.scale({static_cast<float>(frame.width) / static_cast<float>(old.width),
                  static_cast<float>(frame.height) / static_cast<float>(old.height)});
  }
}

Box Tracker::box_of(const Target& target, TrackerTime now) const {
  if (!target.is_in_view(now) && target.is_still()) {
    return target.rest;
  }
  const Box box = box_at(target.motion.place(seconds_between(now_, now)));
  // The boxes of a detector that keeps within the frame stay within it.
  const Box inside = in_frame(box);
  return in_frame(target.last_box) == target.last_box && !inside.is_empty() ? inside : box;
}

Box Tracker::in_frame(const Box& box) const {
  return intersection(box, {0, 0, frame_.width, frame_.height});
}

}  // namespace cudavision
