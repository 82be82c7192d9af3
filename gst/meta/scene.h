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

struct SceneObject {
  Box box;  // may overhang the frame; of a rotated box, the upright one around it
  std::string label;
  std::optional<double> confidence;
  std::vector<Ranking> rankings;  // one from each classifier
};

struct ClassResult {
  Ranking classes;
  std::optional<Box> box;  // unless it is of the whole frame
  std::string box_label;

  // Sets class-id, label, confidence, top-k and, if there is one, box.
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
  double confidence;  // negative where it is not known
};

// All that one detector says of one frame, which may be nothing.
struct DetectorResults {
  std::string detector;  // the element's name
  std::string stream_id;
  bool is_carried = false;
  std::vector<Detection> detections;
  std::shared_ptr<const std::vector<std::string>> labels;  // all that it can give, if that is known

  // Sets `objects`, each with class-id, label, confidence, x, y, width and height.
  [[nodiscard]] OwnedStructure to_structure(const char* name) const;
};

// A view of a buffer's metadata. To change it, that must be writable. It gives labels as UTF-8.
class Scene {
 public:
  explicit Scene(GstBuffer* buffer) : buffer_(buffer) {}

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
  void add_detections(const DetectorResults& results);
  // One entry for each of our detectors, with its boxes where they are now. All other objects
  // follow in one entry with no detector and no stream.
  [[nodiscard]] std::vector<DetectorResults> detections() const;
  // Whether anyone's detector has left a trace, even if it found nothing.
  [[nodiscard]] bool has_met_detector() const;
  // Whether an element has dropped the boxes of one of our detectors. detections() still has them
  // as they last were, but objects() does not, as the picture may have moved since.
  [[nodiscard]] bool has_lost_detections() const;

  // Replaces each box by move(box). A region that comes back empty is removed. GstAnalytics cannot
  // remove one, and there it is 0x0.
  void move_objects(const std::function<Box(const Box&)>& move);

  // With the timestamps, the flags and all other metadata that does not describe the memory.
  void copy_to(GstBuffer* other, const GstVideoInfo& video) const;
  // `buffer`, or a new one that shares its memory if others hold it too. Unlike
  // gst_buffer_make_writable it keeps analytics boxes, and lets the memory return to its pool.
  static MiniRef<GstBuffer> made_writable(MiniRef<GstBuffer> buffer, const GstVideoInfo& video);

 private:
  // Returns the index in objects() of the first.
  std::size_t add_objects(const std::vector<Detection>& detections);
  // Brings our own record of the detections up to date with GstAnalytics.
  void remember_boxes();

  GstBuffer* buffer_;
};

}  // namespace cudavision
