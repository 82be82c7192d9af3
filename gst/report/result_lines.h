// Chooses which of a frame's classes and objects become lines.
#pragma once

#include "element/frame_clock.h"
#include "report/changes.h"
#include "report/line_writer.h"

namespace cudavision {

class ResultLines {
 public:
  struct Choice {
    GstElement* element;  // whose stream other people's results belong to
    Size frame;
    bool has_classes;
    bool has_objects;
    // If it is set, only changes are written, and those once they have lasted so long.
    std::optional<GstClockTime> least_duration;
  };

  void write(const Scene& scene, const FrameTime& time, const Choice& choice, LineWriter& writer);
  void break_time() { clock_ = {}; }

 private:
  std::vector<ClassifierResults> classes_in(const Scene& scene, const Choice& choice);
  [[nodiscard]] std::vector<DetectorResults> objects_in(const Scene& scene,
                                                        const Choice& choice) const;

  bool is_classified_ = false;
  FrameClock clock_;
  ChangeDetector class_changes_;
  ChangeDetector object_changes_;
};

}  // namespace cudavision
