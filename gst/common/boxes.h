// The boxes and classes on a buffer, as GstAnalytics or GstVideoRegionOfInterestMeta.
#pragma once

#include <gst/gst.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/geometry.h"

namespace cudavision {

struct RankedClass {
  int id;  // negative where it is not known
  std::string label;
  double confidence;
};
using Ranking = std::vector<RankedClass>;  // best first

struct LabelledBox {
  Box box;  // may overhang the frame; of a rotated box, the upright one around it
  std::string label;
  std::optional<double> confidence;
  std::vector<Ranking> rankings;  // of the classifications that it relates to
};

std::vector<LabelledBox> boxes_on(GstBuffer* buffer);
// Of the classifications that relate to no box.
std::vector<Ranking> frame_rankings_on(GstBuffer* buffer);

// For the box at that index in boxes_on(), or else for the frame. The metadata must be writable.
void attach_classes(GstBuffer* buffer, std::optional<std::size_t> box_index,
                    const Ranking& ranking);

// Replaces each box on a buffer with writable metadata by move(box). One that comes back empty is
// removed if it is a GstVideoRegionOfInterestMeta. Analytics cannot remove one, and there it is
// 0x0.
void move_boxes(GstBuffer* buffer, const std::function<Box(const Box&)>& move);

}  // namespace cudavision
