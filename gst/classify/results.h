// From a model's scores to the classes on the buffer and on the bus.
#pragma once

#include <gst/gst.h>

#include <span>
#include <string>
#include <vector>

#include "classify/card.h"
#include "common/handles.h"

namespace cudavision {

struct RankedClass {
  int id;
  std::string label;
  double confidence;
};

// Best first: at most `count`, and none below `threshold`. Throws on a score that is not a number.
std::vector<RankedClass> best_classes(std::span<const float> scores, const Card& card, int count,
                                      double threshold);

// Both need at least one class.
void attach_classes(GstBuffer* buffer, const std::vector<RankedClass>& classes);
OwnedStructure describe_classes(const std::vector<RankedClass>& classes);

}  // namespace cudavision
