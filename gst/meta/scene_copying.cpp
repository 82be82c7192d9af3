// Carries the Scene from a buffer to the one made from it.
#include <gst/analytics/analytics.h>

#include "meta/record_meta.h"
#include "meta/scene.h"

namespace cudavision {
namespace {

bool describes_memory(GType api) {
  return gst_meta_api_type_has_tag(api, g_quark_from_static_string(GST_META_TAG_MEMORY_STR)) ||
         gst_meta_api_type_has_tag(api,
                                   g_quark_from_static_string(GST_META_TAG_MEMORY_REFERENCE_STR));
}

void copy_metas(GstBuffer* from, GstBuffer* to, const GstVideoInfo& video, bool shares_memory) {
  gpointer position = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta(from, &position)) {
    const GstMetaInfo& info = *meta->info;
    if (info.transform_func == nullptr || (describes_memory(info.api) && !shares_memory)) {
      continue;
    }
    if (info.api == GST_ANALYTICS_RELATION_META_API_TYPE) {
      // Before GStreamer 1.28.3 a plain copy loses the boxes, but a scale of 1:1 keeps them.
      GstVideoInfo size = video;
      GstVideoMetaTransform scale{&size, &size};
      info.transform_func(to, meta, from, gst_video_meta_transform_scale_get_quark(), &scale);
    } else {
      GstMetaTransformCopy whole{.region = FALSE, .offset = 0, .size = G_MAXSIZE};
      info.transform_func(to, meta, from, _gst_meta_transform_copy, &whole);
    }
  }
}

void copy_fields(GstBuffer* from, GstBuffer* to, int also = 0) {
  const int fields = GST_BUFFER_COPY_FLAGS | GST_BUFFER_COPY_TIMESTAMPS | also;
  gst_buffer_copy_into(to, from, static_cast<GstBufferCopyFlags>(fields), 0, G_MAXSIZE);
}

bool has_boxes(GstAnalyticsRelationMeta* meta) {
  gpointer position = nullptr;
  GstAnalyticsMtd entry;
  return gst_analytics_relation_meta_iterate(meta, &position, gst_analytics_od_mtd_get_mtd_type(),
                                             &entry);
}

}  // namespace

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

void Scene::copy_to(GstBuffer* other, const GstVideoInfo& video) const {
  copy_fields(buffer_, other);
  copy_metas(buffer_, other, video, false);
}

MiniRef<GstBuffer> Scene::made_writable(MiniRef<GstBuffer> buffer, const GstVideoInfo& video) {
  if (gst_buffer_is_writable(buffer.get())) {
    return buffer;
  }
  MiniRef<GstBuffer> own(gst_buffer_new());
  copy_fields(buffer.get(), own.get(), GST_BUFFER_COPY_MEMORY);
  copy_metas(buffer.get(), own.get(), video, true);
  gst_buffer_add_parent_buffer_meta(own.get(), buffer.get());
  return own;
}

}  // namespace cudavision
