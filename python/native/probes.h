// What the commands do to a stream as it leaves an element, by that element's pad "src".
#pragma once

#include <stdexcept>

#include "common/handles.h"

namespace cudavision {

// `probe` gets the pad and what passes it.
template <class Probe>
void probe_output(GstElement* element, int types, Probe probe) {
  const ObjectRef<GstPad> pad(gst_element_get_static_pad(element, "src"));
  if (!pad) {
    throw std::invalid_argument("The element has no pad named src.");
  }
  gst_pad_add_probe(
      pad.get(), static_cast<GstPadProbeType>(types),
      [](GstPad* own, GstPadProbeInfo* info, gpointer data) {
        return (*static_cast<Probe*>(data))(own, *info);
      },
      new Probe(std::move(probe)), [](gpointer data) { delete static_cast<Probe*>(data); });
}

// None if the buffer has no timestamp.
template <auto kConvert>
GstClockTime time_of(GstPad* pad, const GstPadProbeInfo& info) {
  const MiniRef<GstEvent> event(gst_pad_get_sticky_event(pad, GST_EVENT_SEGMENT, 0));
  const GstSegment* segment = nullptr;
  if (event) {
    gst_event_parse_segment(event.get(), &segment);
  }
  return segment != nullptr && segment->format == GST_FORMAT_TIME
             ? kConvert(segment, GST_FORMAT_TIME, GST_BUFFER_PTS(info.data))
             : GST_CLOCK_TIME_NONE;
}

inline void announce_frames(GstElement* element) {
  probe_output(element, GST_PAD_PROBE_TYPE_BUFFER, [=](GstPad* pad, GstPadProbeInfo& info) {
    GstStructure* fields = gst_structure_new_empty("frame");
    if (const GstClockTime position = time_of<gst_segment_to_stream_time>(pad, info);
        GST_CLOCK_TIME_IS_VALID(position)) {
      gst_structure_set(fields, "position", G_TYPE_UINT64, position, nullptr);
    }
    gst_element_post_message(element, gst_message_new_element(GST_OBJECT(element), fields));
    return GST_PAD_PROBE_OK;
  });
}

inline void end_at(GstElement* element, GstClockTime end) {
  probe_output(element, GST_PAD_PROBE_TYPE_BUFFER, [=](GstPad* pad, GstPadProbeInfo& info) {
    if (const GstClockTime time = time_of<gst_segment_to_running_time>(pad, info);
        !GST_CLOCK_TIME_IS_VALID(time) || time < end) {
      return GST_PAD_PROBE_OK;
    }
    gst_pad_push_event(pad, gst_event_new_eos());
    gst_buffer_unref(GST_PAD_PROBE_INFO_BUFFER(&info));
    GST_PAD_PROBE_INFO_FLOW_RETURN(&info) = GST_FLOW_EOS;
    return GST_PAD_PROBE_HANDLED;
  });
}

// Encoders and muxers store some metadata, such as captions and time codes. What tells how to
// read a buffer stays.
inline gboolean drop_description(GstBuffer* /*buffer*/, GstMeta** meta, gpointer /*data*/) {
  const auto has = [&](const char* tag) {
    return gst_meta_api_type_has_tag((*meta)->info->api, g_quark_from_static_string(tag));
  };
  if (!GST_META_FLAG_IS_SET(*meta, GST_META_FLAG_LOCKED) && !has(GST_META_TAG_MEMORY_STR) &&
      !has(GST_META_TAG_MEMORY_REFERENCE_STR) && !has("size") && !has("audio")) {
    *meta = nullptr;
  }
  return TRUE;
}

inline void strip(GstElement* element) {
  probe_output(element, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, [](GstPad*, GstPadProbeInfo& info) {
    const GstEventType type = GST_EVENT_TYPE(info.data);
    return type == GST_EVENT_TAG || type == GST_EVENT_TOC ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
  });
  probe_output(element, GST_PAD_PROBE_TYPE_BUFFER, [](GstPad*, GstPadProbeInfo& info) {
    info.data = gst_buffer_make_writable(GST_PAD_PROBE_INFO_BUFFER(&info));
    gst_buffer_foreach_meta(GST_PAD_PROBE_INFO_BUFFER(&info), drop_description, nullptr);
    return GST_PAD_PROBE_OK;
  });
}

}  // namespace cudavision
