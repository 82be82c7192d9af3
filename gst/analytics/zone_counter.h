// Follows tracked objects through zones and across lines, and makes the events.
#pragma once

#include <map>
#include <utility>

#include "analytics/counts.h"
#include "analytics/passage.h"
#include "regions/named_shapes.h"

namespace cudavision::counting {

enum class Anchor : std::uint8_t { kBottom, kCenter };

struct Rules {
  Anchor anchor = Anchor::kBottom;
  double margin = 0.2;   // of a box's size
  double dwell = 0;      // seconds
  double patience = 30;  // seconds
};

struct Sighting {
  const Track* track;
  bool is_wanted;  // by its class
};

struct TrackedFrame {
  std::vector<Sighting> sightings;
  bool lists_lost_tracks;
  Size size;
  GstClockTime now;  // never less than the last frame's, unless end_all() came between
};

class ZoneCounter {
 public:
  // One that keeps its kind and its name keeps its counts and its visitors.
  void set_shapes(const std::vector<NamedShape>& shapes);
  void follow(const TrackedFrame& frame, const Rules& rules);
  // Every object is gone. The counts stay.
  void end_all();

  // Those that the calls above have made, in their order. They have no stream.
  std::vector<SceneEvent> take_events() { return std::exchange(events_, {}); }
  [[nodiscard]] bool has_events() const { return !events_.empty(); }
  [[nodiscard]] std::vector<Zone> zones() const;
  // As the `counts` property.
  [[nodiscard]] OwnedStructure counts() const;

 private:
  struct Place {
    NamedShape shape;
    Outline outline;
    Counts counts;
  };

  // Its dwell and its leave name the object as its enter did, so that they pair up.
  struct Visit {
    TrackId track;
    std::string label;
    bool has_dwelt = false;
  };

  // Of one object at one Place.
  struct Progress {
    LinePassage line;
    ZonePassage zone;
    std::optional<Visit> visit;
  };

  // It can outlive its track, and pass to another.
  struct Object {
    TrackId track = 0;
    std::string label;
    bool is_wanted = false;
    Box box;  // where it was last seen
    Box resting_box;
    GstClockTime rested_for = 0;  // in that box
    GstClockTime unseen_for = 0;
    bool is_seen = false;    // on this frame
    bool is_listed = false;  // by the tracker, on this frame
    std::vector<Progress> progress;
  };

  void resize(Size size);
  Object& object_for_new(const Track& track);
  void move(Object& object, const Sighting& sighting, GstClockTime now, const Rules& rules);
  void follow_in_zone(Object& object, std::size_t place, const Stride& stride, GstClockTime dwell);
  void end(Object& object);
  void cross(const Object& object, std::size_t place, int direction);
  void leave(Object& object, std::size_t place);
  void add_event(SceneEvent event, std::size_t place);

  std::vector<Place> places_;
  std::map<TrackId, Object> objects_;
  std::vector<SceneEvent> events_;
  Size size_{1, 1};
  GstClockTime last_frame_ = 0;
};

}  // namespace cudavision::counting
