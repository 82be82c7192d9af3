#include "analytics/target.h"

#include <algorithm>
#include <utility>

namespace cudavision {
namespace {

// In seconds.
constexpr float kStillAfter = 4;
constexpr float kCoasting = 0.21F;  // a missed object stays in view
constexpr float kConfidenceMemory = 0.2F;

// An object is at rest while this share of its box lies in an earlier one.
constexpr float kAtRest = 0.75F;
// An object that goes behind another loses confidence first, to under this share of its best.
constexpr float kFaded = 0.8F;

Box scaled_box(const Box& box, Point<float> by) {
  const auto [x, y, width, height] = place_of(box);
  return box_at({x * by.x, y * by.y, width * by.x, height * by.y});
}

}  // namespace

bool lies_within(const Box& box, const Box& other, float share) {
  return area_of(intersection(box, other)) >= share * area_of(box);
}

Target::Target(const Sightings::Entry& seen, TrackerTime now)
    : motion(seen.place, seen.confidence),
      first_seen(now),
      last_seen(now),
      last_alone(now),
      confidence(seen.confidence),
      best_confidence(seen.confidence),
      rest(seen.given->box),
      rest_since(now) {
  record(seen, 0);
}

void Target::continue_with(const Sightings::Entry& seen, TrackerTime now) {
  const float unseen = seconds_between(std::exchange(last_seen, now), now);
  record(seen, unseen);
  motion.correct(seen.place, seen.confidence);
  confidence += (seen.confidence - confidence) * unseen / (unseen + kConfidenceMemory);
  best_confidence = std::max(best_confidence, confidence);
  if (seen.role != Sightings::Role::kDouble) {
    last_alone = now;
  }
  // A box that shrinks, as when something drives in front of it, is still at rest.
  if (const Box box = box_at(motion.place());
      !lies_within(box, rest, kAtRest) && !lies_within(last_box, rest, kAtRest)) {
    rest = box;
    rest_since = now;
  }
}

void Target::record(const Sightings::Entry& seen, float seconds_unseen) {
  const FoundBox& given = *seen.given;
  sighting = seen.index;
  last_box = given.box;
  last_confidence = given.confidence;
  detector = given.detector;
  label.vote(given.label, given.class_id, seen.confidence, seconds_unseen);
}

void Target::scale(Point<float> by) {
  motion.scale(by);
  last_box = scaled_box(last_box, by);
  rest = scaled_box(rest, by);
}

bool Target::is_still() const { return seconds_between(rest_since, last_seen) >= kStillAfter; }

bool Target::is_in_view(TrackerTime now) const {
  return sighting || (confidence >= kFaded * best_confidence &&
                      seconds_between(last_seen, now) <=
                          std::min(kCoasting, seconds_between(first_seen, last_seen)));
}

}  // namespace cudavision
