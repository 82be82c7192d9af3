// The Scene as GstAnalytics and as regions of interest.
#include "meta/scene.h"

#include <gst/analytics/analytics.h>
#include <gst/video/video.h>

#include <algorithm>
#include <set>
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
void for_each_entry(GstBuffer* buffer, GstAnalyticsMtdType type, const Body& body) {
  for_each_meta<GstAnalyticsRelationMeta>(
      buffer, GST_ANALYTICS_RELATION_META_API_TYPE, [&](GstAnalyticsRelationMeta& meta) {
        gpointer position = nullptr;
        GstAnalyticsMtd entry;
        while (gst_analytics_relation_meta_iterate(&meta, &position, type, &entry)) {
          body(entry);
        }
      });
}

template <class Body>
void for_each_detection(GstBuffer* buffer, const Body& body) {
  for_each_entry(buffer, gst_analytics_od_mtd_get_mtd_type(), body);
}

template <class Body>
void for_each_region(GstBuffer* buffer, const Body& body) {
  for_each_meta<GstVideoRegionOfInterestMeta>(buffer, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE,
                                              body);
}

// A region of interest holds each class as a parameter of this name.
constexpr const char* kClassParameter = "classification";
// And each track as one of this name, with an `id`.
constexpr const char* kTrackParameter = "tracking";
// A zone's box is a region with this parent. Scalers keep that, but not always the parameters.
constexpr int kParentOfZones = -0x20e5;

// Other people's labels can be any bytes, and a GstStructure drops a string that is not UTF-8.
std::string text_of(GQuark label) {
  return label != 0 ? valid_utf8(g_quark_to_string(label)).get() : "";
}

void append_ranking(std::vector<Ranking>& to, GstAnalyticsClsMtd classes) {
  Ranking ranking(gst_analytics_cls_mtd_get_length(&classes));
  for (gsize index = 0; index < ranking.size(); ++index) {
    ranking[index] = {-1, text_of(gst_analytics_cls_mtd_get_quark(&classes, index)),
                      gst_analytics_cls_mtd_get_level(&classes, index)};
  }
  std::ranges::stable_sort(ranking, std::greater{}, &RankedClass::confidence);
  if (!ranking.empty()) {
    to.push_back(std::move(ranking));
  }
}

std::vector<GstAnalyticsClsMtd> classes_related_to(const GstAnalyticsODMtd& detection) {
  std::vector<GstAnalyticsClsMtd> related;
  gpointer position = nullptr;
  GstAnalyticsClsMtd classes;
  while (gst_analytics_relation_meta_get_direct_related(
      detection.meta, detection.id, GST_ANALYTICS_REL_TYPE_ANY,
      gst_analytics_cls_mtd_get_mtd_type(), &position, &classes)) {
    related.push_back(classes);
  }
  return related;
}

// That of the last tracker.
std::optional<TrackId> track_related_to(const GstAnalyticsODMtd& detection) {
  std::optional<TrackId> track;
  gpointer position = nullptr;
  GstAnalyticsTrackingMtd tracking;
  while (gst_analytics_relation_meta_get_direct_related(
      detection.meta, detection.id, GST_ANALYTICS_REL_TYPE_ANY,
      gst_analytics_tracking_mtd_get_mtd_type(), &position, &tracking)) {
    guint64 id = 0;
    GstClockTime first_seen = 0;
    GstClockTime last_seen = 0;
    gboolean is_lost = FALSE;
    gst_analytics_tracking_mtd_get_info(&tracking, &id, &first_seen, &last_seen, &is_lost);
    track = id;
  }
  return track;
}

bool has_entry(GstBuffer* buffer, GstAnalyticsMtdType type) {
  bool is_found = false;
  for_each_entry(buffer, type, [&](const GstAnalyticsMtd& /*entry*/) { is_found = true; });
  return is_found;
}

SceneObject object_of(const GstVideoRegionOfInterestMeta& region) {
  SceneObject object{.box = box_of(region),
                     .label = text_of(region.roi_type),
                     .is_zone = region.parent_id == kParentOfZones};
  for (const GList* entry = region.params; entry != nullptr; entry = entry->next) {
    const auto* fields = static_cast<const GstStructure*>(entry->data);
    const char* label = gst_structure_get_string(fields, "label");
    double confidence = 0;
    guint64 id = 0;
    if (gst_structure_has_name(fields, kClassParameter) && label != nullptr &&
        gst_structure_get_double(fields, "confidence", &confidence)) {
      object.rankings.push_back({{-1, label, confidence}});
    } else if (gst_structure_has_name(fields, kTrackParameter) &&
               gst_structure_get_uint64(fields, "id", &id)) {
      object.track = id;
    }
  }
  return object;
}

void place_region(GstVideoRegionOfInterestMeta& region, const Box& to) {
  region.x = to.left;
  region.y = to.top;
  region.w = to.width();
  region.h = to.height();
}

// The meta grows in steps of its first size, and at each it copies a matrix with a byte for every
// pair of entries. GStreamer's own step of 5 would take 60 such copies for 300 boxes.
GstAnalyticsRelationMeta* analytics_of(GstBuffer* buffer, std::size_t entries) {
  if (GstAnalyticsRelationMeta* meta = gst_buffer_get_analytics_relation_meta(buffer)) {
    return meta;
  }
  constexpr std::size_t kSpareEntries = 64;
  constexpr std::size_t kEntryBytes = 64;
  GstAnalyticsRelationMetaInitParams room{entries + kSpareEntries,
                                          (entries + kSpareEntries) * kEntryBytes};
  return gst_buffer_add_analytics_relation_meta_full(buffer, &room);
}

GstAnalyticsClsMtd add_classes(GstAnalyticsRelationMeta* meta, const Ranking& ranking) {
  std::vector<float> confidences;
  std::vector<GQuark> labels;
  for (const RankedClass& ranked : ranking) {
    confidences.push_back(static_cast<float>(ranked.confidence));
    labels.push_back(g_quark_from_string(ranked.label.c_str()));
  }
  GstAnalyticsClsMtd added;
  if (!gst_analytics_relation_meta_add_cls_mtd(meta, ranking.size(), confidences.data(),
                                               labels.data(), &added)) {
    throw std::runtime_error("GStreamer could not add the classes to the buffer.");
  }
  return added;
}

GstAnalyticsODMtd add_box(GstAnalyticsRelationMeta* meta, const Box& box, const std::string& label,
                          double confidence) {
  GstAnalyticsODMtd added;
  if (!gst_analytics_relation_meta_add_od_mtd(meta, g_quark_from_string(label.c_str()), box.left,
                                              box.top, box.width(), box.height(),
                                              static_cast<float>(confidence), &added)) {
    throw std::runtime_error("GStreamer could not add the boxes to the buffer.");
  }
  return added;
}

void add_tracking(const GstAnalyticsODMtd& box, const Track& track) {
  GstAnalyticsTrackingMtd added;
  if (!gst_analytics_relation_meta_add_tracking_mtd(box.meta, track.id, track.first_seen, &added)) {
    throw std::runtime_error("GStreamer could not add the tracks to the buffer.");
  }
  gst_analytics_tracking_mtd_update_last_seen(&added, track.last_seen);
  gst_analytics_relation_meta_set_relation(box.meta, GST_ANALYTICS_REL_TYPE_RELATE_TO, box.id,
                                           added.id);
}

// GStreamer has no way to set a detection's box, and to rebuild the meta would lose the kinds of
// entries that we do not know. So this writes to its data, which in every release so far start
// with the label, x, y, width and height.
struct StoredStart {
  GQuark label;
  int x, y, width, height;
};

constexpr const char* kNewLayout = "This GStreamer stores boxes in a new way. Update cudavision.";

StoredStart& stored_start(GstAnalyticsODMtd detection) {
  auto& stored = *static_cast<StoredStart*>(
      gst_analytics_relation_meta_get_mtd_data(detection.meta, detection.id));
  if (stored.label != gst_analytics_od_mtd_get_obj_type(&detection)) {
    throw std::runtime_error(kNewLayout);
  }
  return stored;
}

void place_detection(GstAnalyticsODMtd detection, const Box& from, const Box& to) {
  StoredStart& stored = stored_start(detection);
  // A rotated box keeps its angle, and is scaled as the upright one around it was.
  const auto scaled = [](int length, int before, int after) {
    return static_cast<int>(gint64{length} * after / std::max(before, 1));
  };
  const bool is_upright = box_of(stored.x, stored.y, stored.width, stored.height) == from;
  const int width = is_upright ? to.width() : scaled(stored.width, from.width(), to.width());
  const int height = is_upright ? to.height() : scaled(stored.height, from.height(), to.height());
  stored = {stored.label, to.left + (to.width() - width) / 2, to.top + (to.height() - height) / 2,
            width, height};
  if (is_upright && box_of(detection) != to) {
    throw std::runtime_error(kNewLayout);
  }
}

}  // namespace

std::vector<SceneObject> Scene::objects() const {
  // To look up a box's relations takes a step for every entry, so it is done only if it can pay.
  const bool has_classes = has_entry(buffer_, gst_analytics_cls_mtd_get_mtd_type());
  const bool has_tracks = has_entry(buffer_, gst_analytics_tracking_mtd_get_mtd_type());
  std::vector<SceneObject> boxes;
  for_each_detection(buffer_, [&](GstAnalyticsODMtd& detection) {
    float confidence = 0;
    gst_analytics_od_mtd_get_confidence_lvl(&detection, &confidence);
    boxes.push_back(
        {box_of(detection), text_of(gst_analytics_od_mtd_get_obj_type(&detection)), confidence});
    if (has_tracks) {
      boxes.back().track = track_related_to(detection);
    }
    if (has_classes) {
      for (const GstAnalyticsClsMtd& classes : classes_related_to(detection)) {
        append_ranking(boxes.back().rankings, classes);
      }
    }
  });
  for_each_region(buffer_, [&](const GstVideoRegionOfInterestMeta& region) {
    boxes.push_back(object_of(region));
  });
  return boxes;
}

std::vector<Ranking> Scene::rankings() const {
  std::vector<GstAnalyticsClsMtd> entries;
  for_each_entry(buffer_, gst_analytics_cls_mtd_get_mtd_type(),
                 [&](const GstAnalyticsClsMtd& classes) { entries.push_back(classes); });
  if (entries.empty()) {
    return {};
  }
  std::set<std::pair<const void*, guint>> of_boxes;
  for_each_detection(buffer_, [&](const GstAnalyticsODMtd& detection) {
    for (const GstAnalyticsClsMtd& classes : classes_related_to(detection)) {
      of_boxes.emplace(classes.meta, classes.id);
    }
  });
  std::vector<Ranking> rankings;
  for (const GstAnalyticsClsMtd& classes : entries) {
    if (!of_boxes.contains({classes.meta, classes.id})) {
      append_ranking(rankings, classes);
    }
  }
  return rankings;
}

std::size_t Scene::add_objects(const std::vector<Detection>& detections) {
  std::size_t first = 0;
  for_each_detection(buffer_, [&](const GstAnalyticsODMtd& /*detection*/) { ++first; });
  GstAnalyticsRelationMeta* meta = analytics_of(buffer_, detections.size());
  for (const Detection& detection : detections) {
    add_box(meta, detection.box, detection.label, detection.confidence);
  }
  return first;
}

void Scene::add_zone_box(const std::string& name, const Box& box) {
  gst_buffer_add_video_region_of_interest_meta(buffer_, name.c_str(), box.left, box.top,
                                               box.width(), box.height())
      ->parent_id = kParentOfZones;
}

void Scene::show_tracks(const std::vector<Track>& tracks) {
  std::vector<GstAnalyticsODMtd> boxes;
  for_each_detection(buffer_, [&](const GstAnalyticsODMtd& box) { boxes.push_back(box); });
  std::vector<GstVideoRegionOfInterestMeta*> regions;
  for_each_region(buffer_, [&](GstVideoRegionOfInterestMeta& one) { regions.push_back(&one); });
  for (const Track& track : tracks) {
    if (track.object && *track.object < boxes.size()) {
      const GstAnalyticsODMtd& box = boxes[*track.object];
      place_detection(box, box_of(box), track.box);
      stored_start(box).label = g_quark_from_string(track.label.c_str());
      add_tracking(box, track);
    } else if (track.object) {
      GstVideoRegionOfInterestMeta& region = *regions.at(*track.object - boxes.size());
      place_region(region, track.box);
      region.roi_type = g_quark_from_string(track.label.c_str());
      gst_video_region_of_interest_meta_add_param(
          &region, gst_structure_new(kTrackParameter, "id", G_TYPE_UINT64, track.id, nullptr));
    } else if (track.is_shown) {
      add_tracking(
          add_box(analytics_of(buffer_, tracks.size()), track.box, track.label, track.confidence),
          track);
    }
  }
}

void Scene::add_ranking(std::optional<std::size_t> object, const Ranking& ranking) {
  if (!object) {
    add_classes(analytics_of(buffer_, 1), ranking);
    return;
  }
  std::size_t index = 0;
  for_each_detection(buffer_, [&](const GstAnalyticsODMtd& detection) {
    if (index++ == object) {
      gst_analytics_relation_meta_set_relation(detection.meta, GST_ANALYTICS_REL_TYPE_RELATE_TO,
                                               detection.id,
                                               add_classes(detection.meta, ranking).id);
    }
  });
  for_each_region(buffer_, [&](GstVideoRegionOfInterestMeta& region) {
    if (index++ == object) {
      const auto& [id, label, confidence] = ranking.front();
      gst_video_region_of_interest_meta_add_param(
          &region,
          gst_structure_new(kClassParameter, "class-id", G_TYPE_INT, id, "label", G_TYPE_STRING,
                            label.c_str(), "confidence", G_TYPE_DOUBLE, confidence, nullptr));
    }
  });
}

void Scene::move_objects(const Move& move, Size frame) {
  for_each_detection(buffer_, [&](const GstAnalyticsODMtd& detection) {
    const Box from = box_of(detection);
    if (const Box to = move(from); to != from) {
      place_detection(detection, from, to);
    }
  });
  std::vector<GstMeta*> gone;
  for_each_region(buffer_, [&](GstVideoRegionOfInterestMeta& region) {
    const Box to = move(box_of(region));
    place_region(region, to);
    if (to.is_empty()) {
      gone.push_back(&region.meta);
    }
  });
  for (GstMeta* meta : gone) {
    gst_buffer_remove_meta(buffer_, meta);
  }
  move_detections(move, frame);
  move_tracks(move, frame);
}

}  // namespace cudavision
