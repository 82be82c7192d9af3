// The boxes that a detector has put on a buffer, as GstAnalytics or GstVideoRegionOfInterestMeta.
#pragma once

#include <gst/gst.h>

#include <functional>
#include <string_view>
#include <vector>

#include "core/geometry.h"

namespace cudavision {

struct LabelledBox {
  Box box;  // may overhang the frame; of a rotated box, the upright one around it
  // Its own type, and the best class of each classification that it relates to.
  std::vector<std::string_view> labels;
};

std::vector<LabelledBox> boxes_on(GstBuffer* buffer);

// Replaces each box on a buffer with writable metadata by move(box). One that comes back empty is
// removed if it is a GstVideoRegionOfInterestMeta. Analytics cannot remove one, and there it is
// 0x0.
void move_boxes(GstBuffer* buffer, const std::function<Box(const Box&)>& move);

}  // namespace cudavision
