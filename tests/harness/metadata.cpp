// A frame's boxes and classes as GStreamer's metadata, and back.
#include <gst/analytics/analytics.h>
#include <gst/video/video.h>

#include "harness.h"
#include "meta/scene.h"

namespace cudavision::harness {
namespace {

// As support.frames.Box: x, y, width, height, label, and the label of a related class.
using BoxFields = std::tuple<int, int, int, int, std::string, std::optional<std::string>>;

constexpr const char* kNoteMeta = "HarnessNote";

std::vector<GstAnalyticsMtd> entries_of(GstBuffer* buffer, GstAnalyticsMtdType type) {
  std::vector<GstAnalyticsMtd> entries;
  GstAnalyticsRelationMeta* meta = gst_buffer_get_analytics_relation_meta(buffer);
  gpointer position = nullptr;
  GstAnalyticsMtd entry;
  while (meta != nullptr && gst_analytics_relation_meta_iterate(meta, &position, type, &entry)) {
    entries.push_back(entry);
  }
  return entries;
}

const char* label_of(GstAnalyticsClsMtd classes, gsize rank) {
  return g_quark_to_string(gst_analytics_cls_mtd_get_quark(&classes, rank));
}

py::tuple corner_and_size(const Box& box) {
  return py::make_tuple(box.left, box.top, box.width(), box.height());
}

// Each box's track, by GStreamer's functions alone.
std::optional<guint64> track_id_of(const GstAnalyticsODMtd& box) {
  GstAnalyticsTrackingMtd tracking;
  if (!gst_analytics_relation_meta_get_direct_related(
          box.meta, box.id, GST_ANALYTICS_REL_TYPE_RELATE_TO,
          gst_analytics_tracking_mtd_get_mtd_type(), nullptr, &tracking)) {
    return std::nullopt;
  }
  guint64 id = 0;
  GstClockTime first_seen = 0;
  GstClockTime last_seen = 0;
  gboolean is_lost = FALSE;
  gst_analytics_tracking_mtd_get_info(&tracking, &id, &first_seen, &last_seen, &is_lost);
  return id;
}

// What only the Scene can read.
void read_scene(const Scene& scene, py::dict& fields) {
  using py::literals::operator""_a;
  const Size frame{fields["width"].cast<int>(), fields["height"].cast<int>()};
  py::list tracks;
  for (const Track& track : scene.tracks(frame)) {
    tracks.append(py::dict("id"_a = track.id, "box"_a = corner_and_size(track.box),
                           "label"_a = track.label, "class_id"_a = track.class_id,
                           "confidence"_a = track.confidence, "first_seen"_a = track.first_seen,
                           "last_seen"_a = track.last_seen, "predicted"_a = track.is_predicted,
                           "shown"_a = track.is_shown));
  }
  fields["tracks"] = tracks;
  py::list zones;
  for (const Zone& zone : scene.zones()) {
    py::list points;
    for (const auto& [x, y] : zone.points) {
      points.append(py::make_tuple(x, y));
    }
    zones.append(py::dict("name"_a = zone.name, "points"_a = points, "closed"_a = zone.is_closed,
                          "inside"_a = zone.inside, "entered"_a = zone.entered,
                          "forward"_a = zone.forward, "backward"_a = zone.backward));
  }
  fields["zones"] = zones;
  py::list events;
  for (const SceneEvent& event : scene.events()) {
    events.append(py::dict("event"_a = name_of(event.kind), "zone"_a = event.zone,
                           "label"_a = event.label, "track"_a = event.track,
                           "box"_a = corner_and_size(event.box),
                           "direction"_a = event.direction ? name_of(*event.direction) : nullptr,
                           "duration"_a = event.duration, "count"_a = event.count));
  }
  fields["events"] = events;
  py::list weak;
  for (const auto& [found, object, detector] : scene.tracker_input(frame).candidates) {
    if (!object) {
      weak.append(py::dict("box"_a = corner_and_size(found.box), "label"_a = found.label,
                           "confidence"_a = found.confidence));
    }
  }
  fields["weak"] = weak;
}

}  // namespace

void write_metadata(const py::object& frame, GstBuffer* buffer) {
  GstAnalyticsRelationMeta* meta = nullptr;
  const auto track_ids = frame.attr("track_ids").cast<std::vector<std::optional<guint64>>>();
  for (std::size_t index = 0; const auto& [x, y, width, height, label, related] :
                              frame.attr("boxes").cast<std::vector<BoxFields>>()) {
    meta = meta != nullptr ? meta : gst_buffer_add_analytics_relation_meta(buffer);
    GstAnalyticsODMtd box;
    gst_analytics_relation_meta_add_od_mtd(meta, g_quark_from_string(label.c_str()), x, y, width,
                                           height, 1, &box);
    if (const auto id = index < track_ids.size() ? track_ids[index++] : std::nullopt) {
      GstAnalyticsTrackingMtd tracking;
      gst_analytics_relation_meta_add_tracking_mtd(meta, *id, 0, &tracking);
      gst_analytics_relation_meta_set_relation(meta, GST_ANALYTICS_REL_TYPE_RELATE_TO, box.id,
                                               tracking.id);
    }
    if (related) {
      GstAnalyticsClsMtd classes;
      gst_analytics_relation_meta_add_one_cls_mtd(meta, 1, g_quark_from_string(related->c_str()),
                                                  &classes);
      gst_analytics_relation_meta_set_relation(meta, GST_ANALYTICS_REL_TYPE_RELATE_TO, box.id,
                                               classes.id);
    }
  }
  for (const auto& [x, y, width, height, label, related] :
       frame.attr("regions").cast<std::vector<BoxFields>>()) {
    gst_buffer_add_video_region_of_interest_meta(buffer, label.c_str(), x, y, width, height);
  }
  std::vector<Zone> zones;
  for (const py::handle zone : frame.attr("zones")) {
    zones.push_back({zone["name"].cast<std::string>()});
    for (const auto& [x, y] : zone["points"].cast<std::vector<std::pair<double, double>>>()) {
      zones.back().points.push_back({x, y});
    }
  }
  if (!zones.empty()) {
    Scene(buffer).add_zones(zones,
                            {frame.attr("width").cast<int>(), frame.attr("height").cast<int>()});
  }
  if (const auto note = frame.attr("note").cast<std::optional<std::string>>()) {
    [[maybe_unused]] static const GstMetaInfo* const registered =
        gst_meta_register_custom_simple(kNoteMeta);
    gst_structure_set(gst_buffer_add_custom_meta(buffer, kNoteMeta)->structure, "text",
                      G_TYPE_STRING, note->c_str(), nullptr);
  }
}

void read_metadata(GstBuffer* buffer, py::dict& fields) {
  read_scene(Scene(buffer), fields);
  std::vector<BoxFields> boxes;
  std::vector<std::optional<guint64>> track_ids;
  std::vector<GstAnalyticsMtd> classifications =
      entries_of(buffer, gst_analytics_cls_mtd_get_mtd_type());
  // NOLINTNEXTLINE(misc-const-correctness): GStreamer 1.24's getters take no const
  for (GstAnalyticsODMtd box : entries_of(buffer, gst_analytics_od_mtd_get_mtd_type())) {
    auto& [x, y, width, height, label, related] = boxes.emplace_back();
    track_ids.push_back(track_id_of(box));
    gst_analytics_od_mtd_get_location(&box, &x, &y, &width, &height, nullptr);
    label = g_quark_to_string(gst_analytics_od_mtd_get_obj_type(&box));
    GstAnalyticsClsMtd classes;
    if (gst_analytics_relation_meta_get_direct_related(
            box.meta, box.id, GST_ANALYTICS_REL_TYPE_RELATE_TO,
            gst_analytics_cls_mtd_get_mtd_type(), nullptr, &classes)) {
      related = label_of(classes, 0);
      std::erase_if(classifications,
                    [&](const GstAnalyticsMtd& entry) { return entry.id == classes.id; });
    }
  }
  fields["boxes"] = boxes;
  fields["track_ids"] = track_ids;

  py::list classes;
  // NOLINTNEXTLINE(misc-const-correctness): GStreamer 1.24's getters take no const
  for (GstAnalyticsClsMtd entry : classifications) {
    for (gsize rank = 0; rank < gst_analytics_cls_mtd_get_length(&entry); ++rank) {
      classes.append(
          py::make_tuple(label_of(entry, rank), gst_analytics_cls_mtd_get_level(&entry, rank)));
    }
  }
  fields["classes"] = classes;

  std::vector<BoxFields> regions;
  gpointer position = nullptr;
  while (auto* region =
             reinterpret_cast<GstVideoRegionOfInterestMeta*>(gst_buffer_iterate_meta_filtered(
                 buffer, &position, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE))) {
    const GstStructure* classes =
        gst_video_region_of_interest_meta_get_param(region, "classification");
    regions.emplace_back(
        region->x, region->y, region->w, region->h, g_quark_to_string(region->roi_type),
        classes != nullptr ? std::optional(gst_structure_get_string(classes, "label"))
                           : std::nullopt);
  }
  fields["regions"] = regions;

  if (const GstCustomMeta* note = gst_buffer_get_custom_meta(buffer, kNoteMeta)) {
    fields["note"] = gst_structure_get_string(note->structure, "text");
  }
}

}  // namespace cudavision::harness
