// What GstAnalytics cannot hold of a detector's results, as a meta beside it.
#include <gst/analytics/analytics.h>

#include <algorithm>
#include <array>
#include <memory>
#include <span>

#include "meta/scene.h"

namespace cudavision {
namespace {

struct Record {
  std::shared_ptr<const DetectorResults> results;  // shared by the copies of a buffer
  std::size_t first_object;                        // in Scene::objects(), when they were added
};

struct DetectionsMeta {
  GstMeta parent;
  Record record;
};

Record& record_in(GstMeta* meta) { return reinterpret_cast<DetectionsMeta*>(meta)->record; }

bool has_boxes(GstAnalyticsRelationMeta* meta) {
  gpointer position = nullptr;
  GstAnalyticsMtd entry;
  return gst_analytics_relation_meta_iterate(meta, &position, gst_analytics_od_mtd_get_mtd_type(),
                                             &entry);
}

// Before GStreamer 1.28.3 a plain copy, such as videorate's, loses the boxes. A scale of 1:1 keeps
// them. The analytics come before our meta, so they have been copied by now.
void mend_plain_copy(GstBuffer* from, GstBuffer* to) {
  GstAnalyticsRelationMeta* original = gst_buffer_get_analytics_relation_meta(from);
  GstAnalyticsRelationMeta* copy = gst_buffer_get_analytics_relation_meta(to);
  if (original == nullptr || copy == nullptr || has_boxes(copy) || !has_boxes(original) ||
      gst_buffer_get_size(from) != gst_buffer_get_size(to) ||
      GST_META_FLAG_IS_SET(copy, GST_META_FLAG_LOCKED)) {
    return;
  }
  gst_buffer_remove_meta(to, reinterpret_cast<GstMeta*>(copy));
  GstVideoInfo size;
  gst_video_info_set_format(&size, GST_VIDEO_FORMAT_GRAY8, 1, 1);
  GstVideoMetaTransform scale{&size, &size};
  auto* meta = reinterpret_cast<GstMeta*>(original);
  meta->info->transform_func(to, meta, from, gst_video_meta_transform_scale_get_quark(), &scale);
}

// With no tags, so that it outlasts the elements that drop the analytics, and can tell of that.
const GstMetaInfo* detections_info() {
  static const GstMetaInfo* const info = [] {
    static std::array<const char*, 1> no_tags{};
    return gst_meta_register(
        gst_meta_api_type_register("CudaVisionDetectionsAPI", no_tags.data()),
        "CudaVisionDetections", sizeof(DetectionsMeta),
        [](GstMeta* meta, gpointer record, GstBuffer* /*buffer*/) -> gboolean {
          std::construct_at(&record_in(meta), *static_cast<const Record*>(record));
          return TRUE;
        },
        [](GstMeta* meta, GstBuffer* /*buffer*/) { std::destroy_at(&record_in(meta)); },
        [](GstBuffer* to, GstMeta* meta, GstBuffer* from, GQuark /*kind*/,
           gpointer /*data*/) -> gboolean {
          mend_plain_copy(from, to);
          return gst_buffer_add_meta(to, meta->info, &record_in(meta)) != nullptr;
        });
  }();
  return info;
}

std::vector<Record*> records_on(GstBuffer* buffer) {
  std::vector<Record*> records;
  gpointer position = nullptr;
  while (GstMeta* meta =
             gst_buffer_iterate_meta_filtered(buffer, &position, detections_info()->api)) {
    records.push_back(&record_in(meta));
  }
  return records;
}

// Tells which objects are whose. GstAnalytics has no lasting name for an entry, and an element that
// crops leaves some out. But the order, the labels and the confidences stay.
class Claims {
 public:
  explicit Claims(std::vector<SceneObject> objects)
      : objects_(std::move(objects)), is_claimed_(objects_.size()) {}

  // The record's detections that are still there, with their present boxes. Nothing if all are
  // gone.
  std::optional<DetectorResults> claim(const Record& record) {
    const auto& [detector, stream_id, is_carried, detections, labels] = *record.results;
    DetectorResults present{detector, stream_id, is_carried, {}, labels};
    if (is_in_place(record)) {
      next_ = record.first_object;
    }
    for (const Detection& detection : detections) {
      const auto rest = std::span(objects_).subspan(next_);
      const auto found = std::ranges::find_if(
          rest, [&](const SceneObject& object) { return is_same(detection, object); });
      if (found != rest.end()) {
        next_ += found - rest.begin();
        is_claimed_[next_++] = true;
        present.detections.emplace_back(detection).box = found->box;
      }
    }
    if (present.detections.empty() && !detections.empty()) {
      return std::nullopt;
    }
    return present;
  }

  [[nodiscard]] std::vector<Detection> unclaimed() const {
    std::vector<Detection> others;
    for (std::size_t index = 0; index < objects_.size(); ++index) {
      if (const SceneObject& object = objects_[index]; !is_claimed_[index]) {
        others.push_back({object.box, -1, object.label, object.confidence.value_or(-1)});
      }
    }
    return others;
  }

 private:
  static bool is_same(const Detection& detection, const SceneObject& object) {
    return object.confidence == static_cast<float>(detection.confidence) &&
           object.label == detection.label;
  }

  [[nodiscard]] bool is_in_place(const Record& record) const {
    const std::vector<Detection>& detections = record.results->detections;
    return record.first_object >= next_ &&
           record.first_object + detections.size() <= objects_.size() &&
           std::ranges::equal(detections,
                              std::span(objects_).subspan(record.first_object, detections.size()),
                              is_same);
  }

  std::vector<SceneObject> objects_;
  std::vector<bool> is_claimed_;
  std::size_t next_ = 0;
};

}  // namespace

void Scene::add_detections(const DetectorResults& results) {
  Record record{std::make_shared<const DetectorResults>(results), add_objects(results.detections)};
  gst_buffer_add_meta(buffer_, detections_info(), &record);
}

std::vector<DetectorResults> Scene::detections() const {
  Claims claims(objects());
  std::vector<DetectorResults> all;
  for (const Record* record : records_on(buffer_)) {
    std::optional<DetectorResults> present = claims.claim(*record);
    all.push_back(present ? std::move(*present) : DetectorResults(*record->results));
  }
  if (std::vector<Detection> others = claims.unclaimed(); !others.empty()) {
    all.push_back({.detections = std::move(others)});
  }
  return all;
}

bool Scene::has_met_detector() const {
  if (!records_on(buffer_).empty() || !objects().empty()) {
    return true;
  }
  // Analytics with no boxes are a detector's, unless a classifier of ours has put them there.
  return gst_buffer_get_analytics_relation_meta(buffer_) != nullptr &&
         std::ranges::all_of(results(),
                             [](const ClassifierResults& one) { return one.results.empty(); });
}

bool Scene::has_lost_detections() const {
  const std::vector<Record*> records = records_on(buffer_);
  if (records.empty()) {
    return false;
  }
  Claims claims(objects());
  return std::ranges::any_of(records, [&](const Record* record) { return !claims.claim(*record); });
}

void Scene::remember_boxes() {
  Claims claims(objects());
  for (Record* record : records_on(buffer_)) {
    if (std::optional<DetectorResults> present = claims.claim(*record)) {
      record->results = std::make_shared<const DetectorResults>(std::move(*present));
    }
  }
}

}  // namespace cudavision
