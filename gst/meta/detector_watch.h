// An element that works on boxes does nothing without them, and that must not go unnoticed.
#pragma once

#include "meta/scene.h"

namespace cudavision {

class DetectorWatch {
 public:
  // For each frame while `roi-labels` is set. It warns once if no detector has seen the stream so
  // far, and once if an element on the way has dropped a detector's boxes.
  void check(GstElement* element, const Scene& scene);

 private:
  bool has_checked_detector_ = false;
  bool has_warned_of_loss_ = false;
};

}  // namespace cudavision
