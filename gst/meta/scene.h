// What is known of a frame. It lies on the buffer as GstAnalytics, as regions of interest and as
// CudaVisionResults, and no code but the Scene's knows those.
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

// A view of a buffer's metadata. To change it, that must be writable.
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

  // Replaces each box by move(box). A region that comes back empty is removed. GstAnalytics cannot
  // remove one, and there it is 0x0.
  void move_objects(const std::function<Box(const Box&)>& move);

  // With the timestamps, the flags and all other metadata that does not describe the memory.
  void copy_to(GstBuffer* other, const GstVideoInfo& video) const;
  // `buffer`, or a new one that shares its memory if others hold it too. Unlike
  // gst_buffer_make_writable it keeps analytics boxes, and lets the memory return to its pool.
  static MiniRef<GstBuffer> made_writable(MiniRef<GstBuffer> buffer, const GstVideoInfo& video);

 private:
  GstBuffer* buffer_;
};

}  // namespace cudavision
