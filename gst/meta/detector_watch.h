// An element that works on boxes does nothing without them, and that must not go unnoticed.
#pragma once

#include "meta/label_set.h"

namespace cudavision {

class DetectorWatch {
 public:
  // For each frame while `roi-labels` is set. It warns once if no detector has seen the stream so
  // far, and once if an element on the way has dropped a detector's boxes. It also warns of a
  // wanted label that the detectors can never give. Zones need no detector.
  void check(GstElement* element, const Scene& scene, const LabelSet& wanted);

 private:
  using Labels = std::shared_ptr<const std::vector<std::string>>;

  void check_labels(GstElement* element, const Scene& scene, const LabelSet& wanted);

  std::pair<LabelSet, std::vector<Labels>> checked_labels_;
  bool has_checked_detector_ = false;
  bool has_warned_of_loss_ = false;
};

}  // namespace cudavision
