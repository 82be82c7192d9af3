#include "element/annotator.h"

#include <gst/base/gstbasetransform.h>

#include <algorithm>

#include "common/errors.h"

namespace cudavision {
namespace {

struct AnnotatorState {
  const ElementKind& kind;
  SharedSettings settings{kind.copy_settings};
  std::unique_ptr<Annotator> annotator;  // from start to stop
  GstClockTime frame_period = 0;         // 0 if the caps give no rate
  Size frame_size;

  Annotator& with_latest_settings(GstBaseTransform* self) const {
    annotator->take_settings(GST_ELEMENT(self), settings.snapshot());
    annotator->take_frame_size(frame_size);
    return *annotator;
  }
};

using AnnotatorInstance = Instance<GstBaseTransform, AnnotatorState>;
using AnnotatorClass = KindClass<GstBaseTransformClass>;

gboolean start_annotator(GstBaseTransform* self) {
  AnnotatorState& state = AnnotatorInstance::state_of(self);
  state.annotator.reset(static_cast<Annotator*>(state.kind.make().release()));
  return reporting_errors(self, [&] { state.with_latest_settings(self).start(); });
}

gboolean note_caps(GstBaseTransform* self, GstCaps* caps, GstCaps* /*output*/) {
  Size& size = AnnotatorInstance::state_of(self).frame_size;
  size = {};
  gst_structure_get(gst_caps_get_structure(caps, 0), "width", G_TYPE_INT, &size.width, "height",
                    G_TYPE_INT, &size.height, nullptr);
  int frames = 0;
  int seconds = 1;
  gst_structure_get_fraction(gst_caps_get_structure(caps, 0), "framerate", &frames, &seconds);
  AnnotatorInstance::state_of(self).frame_period =
      frames > 0 ? gst_util_uint64_scale_int_ceil(GST_SECOND, seconds, frames) : 0;
  return TRUE;
}

FrameTime time_of(GstBaseTransform* self, GstBuffer* buffer) {
  const GstClockTime pts = GST_BUFFER_PTS(buffer);
  const GstClockTime own = GST_BUFFER_DURATION_IS_VALID(buffer) ? GST_BUFFER_DURATION(buffer) : 0;
  const GstClockTime period = AnnotatorInstance::state_of(self).frame_period;
  FrameTime time{pts, pts, period > 0 ? period : own};
  if (self->segment.format != GST_FORMAT_TIME || !GST_CLOCK_TIME_IS_VALID(pts)) {
    return time;
  }
  if (gst_segment_to_stream_time_full(&self->segment, GST_FORMAT_TIME, pts, &time.position) < 0) {
    time.position = 0;
  }
  // After a seek into the middle of a frame, decoders cut off the part of it that came before.
  // Less than a millisecond is a container's rounding.
  if (pts == self->segment.start && own > 0 && own + GST_MSECOND < period) {
    time.position -= std::min(time.position, period - own);
  }
  return time;
}

// The element stays in passthrough, so that its neighbours agree on pools as if it were not there.
GstFlowReturn pass_or_copy(GstBaseTransform* self, GstBuffer* input, GstBuffer** output) {
  *output = input;
  if (AnnotatorInstance::state_of(self).annotator->writes_scene() &&
      !gst_buffer_is_writable(input)) {
    GstVideoInfo any_size;  // the boxes are scaled from it to itself
    gst_video_info_set_format(&any_size, GST_VIDEO_FORMAT_GRAY8, 1, 1);
    *output = Scene::made_writable(share_mini_object(input), any_size).release();
  }
  return GST_FLOW_OK;
}

GstFlowReturn annotate_buffer(GstBaseTransform* self, GstBuffer* buffer) {
  const FrameTime time = time_of(self, buffer);
  if (self->segment.format == GST_FORMAT_TIME && GST_CLOCK_TIME_IS_VALID(time.position)) {
    gst_object_sync_values(GST_OBJECT(self), time.position);
  }
  Annotator& annotator = AnnotatorInstance::state_of(self).with_latest_settings(self);
  return reporting_errors(self, [&] { annotator.handle(Scene(buffer), time); }) ? GST_FLOW_OK
                                                                                : GST_FLOW_ERROR;
}

gboolean notice_event(GstBaseTransform* self, GstEvent* event) {
  Annotator* annotator = AnnotatorInstance::state_of(self).annotator.get();
  if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP && annotator != nullptr) {
    annotator->break_time();
  } else if (GST_EVENT_TYPE(event) == GST_EVENT_EOS && annotator != nullptr) {
    reporting_errors(self, [&] { annotator->finish(); });
  }
  return GST_BASE_TRANSFORM_CLASS(g_type_class_peek(GST_TYPE_BASE_TRANSFORM))
      ->sink_event(self, event);
}

void init_annotator_class(gpointer type_class, gpointer kind) {
  auto& own = *static_cast<AnnotatorClass*>(type_class);
  own.describe<AnnotatorInstance>(*static_cast<const ElementKind*>(kind), GST_CAPS_ANY);
  G_OBJECT_CLASS(type_class)->finalize = AnnotatorInstance::finalize<gst_base_transform_get_type>;
  own.parent.start = start_annotator;
  own.parent.transform_ip = annotate_buffer;
  own.parent.set_caps = note_caps;
  own.parent.prepare_output_buffer = pass_or_copy;
  own.parent.sink_event = notice_event;
  own.parent.stop = [](GstBaseTransform* self) -> gboolean {
    AnnotatorInstance::state_of(self).annotator.reset();
    return TRUE;
  };
}

void init_annotator(GTypeInstance* instance, gpointer type_class) {
  auto* self = reinterpret_cast<AnnotatorInstance*>(instance);
  self->state = new AnnotatorState{*static_cast<AnnotatorClass*>(type_class)->kind};
  gst_base_transform_set_passthrough(&self->parent, TRUE);
}

}  // namespace

GType Annotator::define_type(const ElementKind& kind) {
  return define_element(GST_TYPE_BASE_TRANSFORM, kind.names,
                        {.class_size = sizeof(AnnotatorClass),
                         .class_init = init_annotator_class,
                         .class_data = &kind,
                         .instance_size = sizeof(AnnotatorInstance),
                         .instance_init = init_annotator});
}

}  // namespace cudavision
