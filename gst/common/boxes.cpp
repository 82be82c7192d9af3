#include "common/boxes.h"

#include <gst/analytics/analytics.h>
#include <gst/video/video.h>

#include <algorithm>
#include <stdexcept>

namespace cudavision {
namespace {

// Far outside any frame, and far from overflowing.
Box box_of(gint64 x, gint64 y, gint64 width, gint64 height) {
  const auto bounded = [](gint64 value) {
    constexpr gint64 kFar = 1 << 24;
    return static_cast<int>(std::clamp(value, -kFar, kFar));
  };
  return {bounded(x), bounded(y), bounded(x + width), bounded(y + height)};
}

// Its fields are unsigned, but detectors store a corner before the frame in them all the same.
Box box_of(const GstVideoRegionOfInterestMeta& region) {
  return box_of(static_cast<gint32>(region.x), static_cast<gint32>(region.y), region.w, region.h);
}

Box box_of(GstAnalyticsODMtd detection) {
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;
  gst_analytics_od_mtd_get_location(&detection, &x, &y, &width, &height, nullptr);
  return box_of(x, y, width, height);
}

// Calls body(meta) for each meta of that API.
template <class Meta, class Body>
void for_each_meta(GstBuffer* buffer, GType api, const Body& body) {
  gpointer position = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta_filtered(buffer, &position, api)) {
    body(*reinterpret_cast<Meta*>(meta));
  }
}

template <class Body>
void for_each_detection(GstBuffer* buffer, const Body& body) {
  for_each_meta<GstAnalyticsRelationMeta>(
      buffer, GST_ANALYTICS_RELATION_META_API_TYPE, [&](GstAnalyticsRelationMeta& meta) {
        gpointer position = nullptr;
        GstAnalyticsODMtd detection;
        while (gst_analytics_relation_meta_iterate(
            &meta, &position, gst_analytics_od_mtd_get_mtd_type(), &detection)) {
          body(detection);
        }
      });
}

void add_label(LabelledBox& to, GQuark label) {
  if (label != 0) {
    to.labels.emplace_back(g_quark_to_string(label));
  }
}

void add_related_classes(LabelledBox& to, const GstAnalyticsODMtd& detection) {
  gpointer position = nullptr;
  GstAnalyticsClsMtd classes;
  while (gst_analytics_relation_meta_get_direct_related(
      detection.meta, detection.id, GST_ANALYTICS_REL_TYPE_ANY,
      gst_analytics_cls_mtd_get_mtd_type(), &position, &classes)) {
    const gsize count = gst_analytics_cls_mtd_get_length(&classes);
    gsize best = 0;
    for (gsize index = 1; index < count; ++index) {
      if (gst_analytics_cls_mtd_get_level(&classes, index) >
          gst_analytics_cls_mtd_get_level(&classes, best)) {
        best = index;
      }
    }
    add_label(to, count > 0 ? gst_analytics_cls_mtd_get_quark(&classes, best) : 0);
  }
}

// GStreamer has no way to set a detection's box, and to rebuild the meta would lose the kinds of
// entries that we do not know. So this writes to its data, which in every release so far start
// with the label, x, y, width and height.
void place_detection(GstAnalyticsODMtd detection, const Box& from, const Box& to) {
  struct Start {
    GQuark label;
    int x, y, width, height;
  };
  auto& stored =
      *static_cast<Start*>(gst_analytics_relation_meta_get_mtd_data(detection.meta, detection.id));
  if (stored.label != gst_analytics_od_mtd_get_obj_type(&detection)) {
    throw std::runtime_error("This GStreamer stores boxes in a new way. Update cudavision.");
  }
  // A rotated box keeps its angle, and is scaled as the upright one around it was.
  const auto scaled = [](int length, int before, int after) {
    return static_cast<int>(gint64{length} * after / std::max(before, 1));
  };
  const bool is_upright = box_of(stored.x, stored.y, stored.width, stored.height) == from;
  const int width = is_upright ? to.width() : scaled(stored.width, from.width(), to.width());
  const int height = is_upright ? to.height() : scaled(stored.height, from.height(), to.height());
  stored = {stored.label, to.left + (to.width() - width) / 2, to.top + (to.height() - height) / 2,
            width, height};
}

}  // namespace

std::vector<LabelledBox> boxes_on(GstBuffer* buffer) {
  std::vector<LabelledBox> boxes;
  for_each_detection(buffer, [&](GstAnalyticsODMtd& detection) {
    LabelledBox& added = boxes.emplace_back(box_of(detection));
    add_label(added, gst_analytics_od_mtd_get_obj_type(&detection));
    add_related_classes(added, detection);
  });
  for_each_meta<GstVideoRegionOfInterestMeta>(
      buffer, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE,
      [&](const auto& region) { add_label(boxes.emplace_back(box_of(region)), region.roi_type); });
  return boxes;
}

void move_boxes(GstBuffer* buffer, const std::function<Box(const Box&)>& move) {
  for_each_detection(buffer, [&](const GstAnalyticsODMtd& detection) {
    const Box from = box_of(detection);
    if (const Box to = move(from); to != from) {
      place_detection(detection, from, to);
    }
  });
  std::vector<GstMeta*> gone;
  for_each_meta<GstVideoRegionOfInterestMeta>(buffer, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE,
                                              [&](GstVideoRegionOfInterestMeta& region) {
                                                const Box to = move(box_of(region));
                                                region.x = to.left;
                                                region.y = to.top;
                                                region.w = to.width();
                                                region.h = to.height();
                                                if (to.is_empty()) {
                                                  gone.push_back(&region.meta);
                                                }
                                              });
  for (GstMeta* meta : gone) {
    gst_buffer_remove_meta(buffer, meta);
  }
}

}  // namespace cudavision
