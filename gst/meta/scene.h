// What is known of a frame. It lies on the buffer as GstAnalytics, as regions of interest and as
// metas of our own, and no code but the Scene's knows those.
#pragma once

#include <gst/video/video.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/handles.h"
#include "core/geometry.h"

namespace cudavision {

struct RankedClass {
  int id;  // negative where it is not known
  std::string label;
  double confidence;
};
using Ranking = std::vector<RankedClass>;  // best first; at least one

using TrackId = std::uint64_t;

struct SceneObject {
  Box box;  // may overhang the frame; of a rotated box, the upright one around it
  std::string label;
  std::optional<double> confidence;
  std::vector<Ranking> rankings;  // one from each classifier
  std::optional<TrackId> track;   // from anyone's tracker
  bool is_zone = false;           // the box around a Zone, with its name as the label
};

struct ClassResult {
  Ranking classes;
  std::optional<Box> box;  // unless it is of the whole frame
  std::string box_label;
  std::optional<TrackId> track;  // of the box
  bool is_carried = false;       // on its own: it has stayed with its track from an earlier frame

  // Sets class-id, label, confidence, top-k and, if it has them, box, track-id and carried.
  [[nodiscard]] OwnedStructure to_structure(const char* name) const;
};

// All that one classifier says of one frame, which may be nothing.
struct ClassifierResults {
  std::string classifier;  // the element's name
  std::string stream_id;
  bool is_carried = false;
  std::vector<ClassResult> results;
};

struct Detection {
  Box box;
  int class_id;  // negative where it is not known
  std::string label;
  double confidence;             // negative where it is not known
  std::optional<TrackId> track;  // the Scene fills this in
  bool is_carried = false;  // the detector skipped the frame, or the box is a tracker's prediction
};

// All that one detector says of one frame, which may be nothing.
struct DetectorResults {
  std::string detector;  // the element's name
  std::string stream_id;
  bool is_carried = false;
  std::vector<Detection> detections;
  std::shared_ptr<const std::vector<std::string>> labels;  // all that it can give, if that is known
  // Boxes under the detector's threshold, in a frame of that size. Only tracker_input() gives them.
  std::vector<Detection> weak;
  Size frame;

  // Sets `objects`, each with class-id, label, confidence, x, y, width and height.
  [[nodiscard]] OwnedStructure to_structure(const char* name) const;
};

// What a tracker works from: everyone's objects but no zones, and then the weak boxes.
struct TrackerInput {
  struct Candidate {
    Detection detection;
    std::optional<std::size_t> object;  // its index in objects(); a weak box has none
    std::string detector;               // empty for other people's
  };

  std::vector<Candidate> candidates;
  // No detector has looked at this frame, because of `interval`. The candidates are then the
  // objects of the last frame that one did look at, in the same order, and none is weak.
  bool is_skipped = false;
};

// A living track on one frame. It is one of three kinds:
// - It has an `object`, which gets its box, label and class id, and keeps its own confidence.
// - It has none, but `is_shown`. It becomes a new object of its `detector`.
// - It has none and is not shown. It is lost but remembered, and only tracks() gives it.
struct Track {
  TrackId id = 0;
  Box box;
  int class_id = -1;  // negative where it is not known
  std::string label;
  double confidence = -1;  // negative where it is not known
  // When a detector first and last saw it, on the clock of the frames' timestamps.
  GstClockTime first_seen = 0;
  GstClockTime last_seen = 0;
  GstClockTime unseen_for = 0;        // from last_seen to this frame
  bool is_predicted = false;          // no box of this frame, strong or weak, has continued it
  bool is_shown = false;              // when it is read, this tells whether it has an `object`
  std::optional<std::size_t> object;  // its index in objects()
  std::string detector;               // as in the Candidate that last continued it
  // The Scene fills these in: what its `object` was before the track took it over. They are empty
  // if it took none.
  Box detected_box;
  std::string detected_label;
};

// A zone or a line of cudazones, with its counts as of this frame.
struct Zone {
  std::string name;
  std::vector<Point<double>> points;  // in 0..1
  bool is_closed = true;              // a zone; otherwise a line
  std::uint64_t inside = 0;           // of a zone: now
  std::uint64_t entered = 0;          // of a zone: so far
  std::uint64_t forward = 0;          // of a line
  std::uint64_t backward = 0;
};

struct SceneEvent {
  enum class Kind : std::uint8_t { kEnter, kLeave, kDwell, kCross };
  enum class Direction : std::uint8_t { kForward, kBackward };

  Kind kind = Kind::kEnter;
  std::string stream_id;
  std::string zone;  // its name, or the line's
  std::string label;
  TrackId track = 0;
  Box box;
  std::optional<Direction> direction;
  std::optional<GstClockTime> duration;
  std::uint64_t count = 0;

  // Sets event, stream-id, zone, label, track-id, box, count and, if it has them, direction and
  // duration (in nanoseconds).
  [[nodiscard]] OwnedStructure to_structure(const char* name) const;
};

// "enter", "forward" and so on.
const char* name_of(SceneEvent::Kind kind);
const char* name_of(SceneEvent::Direction direction);

// A view of a buffer's metadata. To change it, that must be writable. It gives labels as UTF-8.
class Scene {
 public:
  using Move = std::function<Box(const Box&)>;

  explicit Scene(GstBuffer* buffer) : buffer_(buffer) {}

  [[nodiscard]] GstBuffer* buffer() const { return buffer_; }

  // With the zones' boxes and the tracks that are shown.
  [[nodiscard]] std::vector<SceneObject> objects() const;
  // Of the whole frame, one from each classifier.
  [[nodiscard]] std::vector<Ranking> rankings() const;
  // In the form that other people's elements read too. Without an index in objects(), it is the
  // whole frame's.
  void add_ranking(std::optional<std::size_t> object, const Ranking& ranking);

  // These also hold what GstAnalytics has no place for: a class's id, the stream, and that a result
  // was carried over. Only our classifiers leave them.
  [[nodiscard]] std::vector<ClassifierResults> results() const;
  void add_results(const ClassifierResults& results);

  // Appends to objects(), in the form that other people's elements read too. Call it also for a
  // frame in which nothing was found.
  void add_detections(DetectorResults results);
  // One entry for each of our detectors, with its boxes where they are now. All other objects
  // follow in one entry with no detector and no stream. Zones are in none.
  [[nodiscard]] std::vector<DetectorResults> detections() const;
  // Whether anyone's detector has left a trace, even if it found nothing.
  [[nodiscard]] bool has_met_detector() const;
  // Whether an element has dropped the boxes of one of our detectors. detections() still has them
  // as they last were, but objects() does not, as the picture may have moved since.
  [[nodiscard]] bool has_lost_detections() const;

  // `frame` is the size of this frame, here and below. GStreamer's scalers know nothing of weak
  // boxes and lost tracks, so those are scaled to it when they are read.
  [[nodiscard]] TrackerInput tracker_input(Size frame) const;
  // ALL the living tracks. Call it once for every frame, also with none.
  void add_tracks(std::vector<Track> tracks, Size frame);
  // Those of the last cudatrack, with their boxes where they are now. Without one, those that other
  // people's trackers have given to objects, with no class id, detector or times.
  [[nodiscard]] std::vector<Track> tracks(Size frame) const;
  // Whether a cudatrack has seen the frame. Only then has a track that tracks() lacks ended: other
  // people's trackers leave out a lost track, and may bring it back.
  [[nodiscard]] bool lists_all_tracks() const;
  // Whether anyone's tracker has left a trace. Other people's leave none without an object.
  [[nodiscard]] bool has_met_tracker() const;

  // Each closed one is also appended to objects(). Several elements may add theirs.
  void add_zones(std::vector<Zone> zones, Size frame);
  [[nodiscard]] std::vector<Zone> zones() const;

  // For events that have no frame, see Annotator::send_events.
  void add_events(std::vector<SceneEvent> events);
  [[nodiscard]] std::vector<SceneEvent> events() const;

  // Replaces each box by move(box). A region that comes back empty is removed. GstAnalytics cannot
  // remove one, and there it is 0x0. Weak boxes and lost tracks move too, but no Zone's points.
  void move_objects(const Move& move, Size frame);

  // With the timestamps, the flags and all other metadata that does not describe the memory.
  void copy_to(GstBuffer* other, const GstVideoInfo& video) const;
  // `buffer`, or a new one that shares its memory if others hold it too. Unlike
  // gst_buffer_make_writable it keeps analytics boxes, and lets the memory return to its pool.
  static MiniRef<GstBuffer> made_writable(MiniRef<GstBuffer> buffer, const GstVideoInfo& video);

 private:
  // Returns the index in objects() of the first.
  std::size_t add_objects(const std::vector<Detection>& detections);
  void add_zone_box(const std::string& name, const Box& box);
  // Gives the tracks' objects their boxes, labels and ids, and appends those that are new.
  void show_tracks(const std::vector<Track>& tracks);
  // These three bring our own records up to date with GstAnalytics.
  void move_detections(const Move& move, Size frame);
  void move_tracks(const Move& move, Size frame);
  void rename_detections(const std::vector<Track>& tracks, const std::vector<SceneObject>& all);

  GstBuffer* buffer_;
};

}  // namespace cudavision
