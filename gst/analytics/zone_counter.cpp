#include "analytics/zone_counter.h"

#include <algorithm>
#include <cmath>

namespace cudavision::counting {
namespace {

constexpr double kLeastMargin = 1;  // pixels
// A box that lies within an earlier one by this share has not moved, though a part may be hidden.
constexpr double kRestingShare = 0.8;
constexpr double kSameSpotOverlap = 0.5;
constexpr GstClockTime kParkedAfter = 10 * GST_SECOND;
// For a tracker that does not tell whether a track is lost or has ended.
constexpr GstClockTime kAssumedMaxAge = 2 * GST_SECOND;
// While a camera is away nothing can be seen, so the rest of such a gap counts against no object.
constexpr GstClockTime kLongestFrame = GST_SECOND;
constexpr std::size_t kMostRemembered = 4096;

GstClockTime as_clock_time(double seconds) { return std::llround(seconds * GST_SECOND); }

// It stays within the frame, where a line or a zone that reaches the frame's edge can meet it.
Spot anchor_of(const Box& box, Anchor anchor, Size frame) {
  const double y = anchor == Anchor::kBottom ? box.bottom : (1.0 * box.top + box.bottom) / 2;
  return {std::clamp((1.0 * box.left + box.right) / 2, 0.5, frame.width - 0.5),
          std::clamp(y, 0.5, frame.height - 0.5)};
}

bool rests_in(const Box& box, const Box& earlier) {
  return area_of(intersection(box, earlier)) >= kRestingShare * area_of(box);
}

bool has_same_points(const NamedShape& a, const NamedShape& b) {
  return std::ranges::equal(a.points, b.points,
                            [](Spot p, Spot q) { return p.x == q.x && p.y == q.y; });
}

}  // namespace

void ZoneCounter::set_shapes(const std::vector<NamedShape>& shapes) {
  std::vector<std::optional<std::size_t>> successors(places_.size());
  for (std::size_t old = 0; old < places_.size(); ++old) {
    const NamedShape& shape = places_[old].shape;
    const auto same = std::ranges::find(shapes, shape.name, &NamedShape::name);
    const bool stays = same != shapes.end() && same->kind == shape.kind;
    const bool is_changed = !stays || !has_same_points(*same, shape);
    for (auto& [id, object] : objects_) {
      if (!stays) {
        leave(object, old);
      }
      if (is_changed) {
        object.progress[old].line = {};  // a line that is moved past an object is not crossed
      }
    }
    successors[old] = stays ? std::optional(same - shapes.begin()) : std::nullopt;
  }

  std::vector<Place> places;
  places.reserve(shapes.size());
  for (const NamedShape& shape : shapes) {
    places.emplace_back(shape, Outline(shape.points, size_));
  }
  const auto carry_over = [&](auto& from, auto& to, auto part) {
    for (std::size_t old = 0; old < successors.size(); ++old) {
      if (const std::optional<std::size_t> successor = successors[old]) {
        std::invoke(part, to[*successor]) = std::move(std::invoke(part, from[old]));
      }
    }
  };
  carry_over(places_, places, &Place::counts);
  places_ = std::move(places);
  for (auto& [id, object] : objects_) {
    std::vector<Progress> progress(places_.size());
    carry_over(object.progress, progress, std::identity());
    object.progress = std::move(progress);
  }
}

void ZoneCounter::resize(Size size) {
  const auto scale = [&](Box& box) {
    const auto across = [&](int x) { return static_cast<int>(1.0 * x * size.width / size_.width); };
    const auto down = [&](int y) { return static_cast<int>(1.0 * y * size.height / size_.height); };
    box = {across(box.left), down(box.top), across(box.right), down(box.bottom)};
  };
  for (auto& [id, object] : objects_) {
    scale(object.box);
    scale(object.resting_box);
  }
  for (Place& place : places_) {
    place.outline = Outline(place.shape.points, size);
  }
  size_ = size;
}

void ZoneCounter::follow(const TrackedFrame& frame, const Rules& rules) {
  if (frame.size != size_) {
    resize(frame.size);
  }
  const GstClockTime elapsed =
      std::min(frame.now - std::exchange(last_frame_, frame.now), kLongestFrame);
  for (auto& [id, object] : objects_) {
    object.is_seen = object.is_listed = false;
    object.unseen_for += elapsed;
  }

  // Known tracks come first, since a new one can only take the place of an object that is not seen.
  std::vector<Sighting> newcomers;
  for (const Sighting& sighting : frame.sightings) {
    const Track& track = *sighting.track;
    const bool is_seen = track.is_shown && !track.is_predicted && !track.box.is_empty();
    if (const auto known = objects_.find(track.id); known != objects_.end()) {
      known->second.is_listed = true;
      if (is_seen) {
        move(known->second, sighting, frame.now, rules);
      }
    } else if (is_seen && sighting.is_wanted) {
      newcomers.push_back(sighting);
    }
  }
  for (const Sighting& sighting : newcomers) {
    move(object_for_new(*sighting.track), sighting, frame.now, rules);
  }

  for (auto next = objects_.begin(); next != objects_.end();) {
    Object& object = next->second;
    const GstClockTime wait =
        std::max(frame.lists_lost_tracks ? 0 : kAssumedMaxAge,
                 object.rested_for < kParkedAfter
                     ? 0
                     : std::min(object.rested_for, as_clock_time(rules.patience)));
    if (object.is_listed || (object.unseen_for < wait && objects_.size() <= kMostRemembered)) {
      ++next;
    } else {
      end(object);
      next = objects_.erase(next);
    }
  }
}

// A new track where an object has gone missing is that object.
ZoneCounter::Object& ZoneCounter::object_for_new(const Track& track) {
  auto best = objects_.end();
  double best_overlap = kSameSpotOverlap;
  for (auto each = objects_.begin(); each != objects_.end(); ++each) {
    const Object& object = each->second;
    const double overlap = object.is_seen ? 0
                                          : std::max(overlap_of(track.box, object.box),
                                                     overlap_of(track.box, object.resting_box));
    if (overlap >= best_overlap) {
      best_overlap = overlap;
      best = each;
    }
  }
  if (best == objects_.end()) {
    return objects_[track.id] = {.box = track.box,
                                 .progress = std::vector<Progress>(places_.size())};
  }
  auto entry = objects_.extract(best);
  entry.key() = track.id;
  return objects_.insert(std::move(entry)).position->second;
}

void ZoneCounter::move(Object& object, const Sighting& sighting, GstClockTime now,
                       const Rules& rules) {
  const Track& track = *sighting.track;
  const Stride stride{
      {anchor_of(object.box, rules.anchor, size_), anchor_of(track.box, rules.anchor, size_)},
      std::max(rules.margin * std::sqrt(area_of(track.box)), kLeastMargin),
      now};
  if (rests_in(track.box, object.resting_box)) {
    object.rested_for += object.unseen_for;
  } else {
    object.resting_box = track.box;
    object.rested_for = 0;
  }
  object.track = track.id;
  object.label = track.label;
  object.is_wanted = sighting.is_wanted;
  object.box = track.box;
  object.unseen_for = 0;
  object.is_seen = object.is_listed = true;
  for (std::size_t place = 0; place < places_.size(); ++place) {
    if (places_[place].shape.kind == ShapeKind::kZone) {
      follow_in_zone(object, place, stride, as_clock_time(rules.dwell));
    } else {
      cross(object, place,
            object.progress[place].line.follow(places_[place].outline.segment(), stride));
    }
  }
}

void ZoneCounter::follow_in_zone(Object& object, std::size_t place, const Stride& stride,
                                 GstClockTime dwell) {
  ZonePassage& passage = object.progress[place].zone;
  std::optional<Visit>& visit = object.progress[place].visit;
  const auto [is_visiting, leaves] = passage.follow(places_[place].outline, stride);
  if (is_visiting && !visit && object.is_wanted) {
    visit = Visit{object.track, object.label};
    add_event({.kind = SceneEvent::Kind::kEnter,
               .label = object.label,
               .track = object.track,
               .box = object.box},
              place);
  }
  if (visit && dwell > 0 && passage.duration() >= dwell && !std::exchange(visit->has_dwelt, true)) {
    add_event({.kind = SceneEvent::Kind::kDwell,
               .label = visit->label,
               .track = visit->track,
               .box = object.box,
               .duration = passage.duration()},
              place);
  }
  if (leaves) {
    leave(object, place);
  }
}

void ZoneCounter::end_all() {
  for (auto& [id, object] : std::exchange(objects_, {})) {
    end(object);
  }
}

void ZoneCounter::end(Object& object) {
  for (std::size_t place = 0; place < places_.size(); ++place) {
    cross(object, place, object.progress[place].line.end());
    leave(object, place);
  }
}

void ZoneCounter::cross(const Object& object, std::size_t place, int direction) {
  if (direction != 0 && object.is_wanted) {
    add_event({.kind = SceneEvent::Kind::kCross,
               .label = object.label,
               .track = object.track,
               .box = object.box,
               .direction = direction > 0 ? SceneEvent::Direction::kForward
                                          : SceneEvent::Direction::kBackward},
              place);
  }
}

void ZoneCounter::leave(Object& object, std::size_t place) {
  Progress& progress = object.progress[place];
  if (const std::optional<Visit> visit = std::exchange(progress.visit, std::nullopt)) {
    add_event({.kind = SceneEvent::Kind::kLeave,
               .label = visit->label,
               .track = visit->track,
               .box = object.box,
               .duration = progress.zone.duration()},
              place);
  }
}

void ZoneCounter::add_event(SceneEvent event, std::size_t place) {
  event.zone = places_[place].shape.name;
  event.count = places_[place].counts.add(event);
  events_.push_back(std::move(event));
}

std::vector<Zone> ZoneCounter::zones() const {
  std::vector<Zone> zones;
  zones.reserve(places_.size());
  for (const auto& [shape, outline, counts] : places_) {
    const Counts::Tally& total = counts.total();
    zones.push_back({shape.name, shape.points, shape.kind == ShapeKind::kZone, total.inside(),
                     total.entered, total.forward, total.backward});
  }
  return zones;
}

OwnedStructure ZoneCounter::counts() const {
  std::vector<OwnedStructure> zones;
  std::vector<OwnedStructure> lines;
  for (const auto& [shape, outline, counts] : places_) {
    const bool is_zone = shape.kind == ShapeKind::kZone;
    (is_zone ? zones : lines).push_back(counts.to_structure(shape.name, is_zone));
  }
  OwnedStructure all(gst_structure_new_empty("counts"));
  set_structures(all.get(), "zones", std::move(zones));
  set_structures(all.get(), "lines", std::move(lines));
  return all;
}

}  // namespace cudavision::counting
