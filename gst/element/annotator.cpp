#include "element/annotator.h"

#include <gst/base/gstbasetransform.h>

#include "common/errors.h"

namespace cudavision {
namespace {

struct AnnotatorState {
  const ElementKind& kind;
  SharedSettings settings{kind.copy_settings};
  std::unique_ptr<Annotator> annotator;  // from start to stop

  Annotator& with_latest_settings(GstBaseTransform* self) const {
    annotator->take_settings(GST_ELEMENT(self), settings.snapshot());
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

GstFlowReturn annotate_buffer(GstBaseTransform* self, GstBuffer* buffer) {
  const GstClockTime pts = GST_BUFFER_PTS(buffer);
  if (self->segment.format == GST_FORMAT_TIME && GST_CLOCK_TIME_IS_VALID(pts)) {
    const GstClockTime time = gst_segment_to_stream_time(&self->segment, GST_FORMAT_TIME, pts);
    gst_object_sync_values(GST_OBJECT(self), GST_CLOCK_TIME_IS_VALID(time) ? time : 0);
  }
  Annotator& annotator = AnnotatorInstance::state_of(self).with_latest_settings(self);
  return reporting_errors(self, [&] { annotator.handle(Scene(buffer), pts); }) ? GST_FLOW_OK
                                                                               : GST_FLOW_ERROR;
}

gboolean notice_flush(GstBaseTransform* self, GstEvent* event) {
  Annotator* annotator = AnnotatorInstance::state_of(self).annotator.get();
  if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP && annotator != nullptr) {
    annotator->break_time();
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
  own.parent.sink_event = notice_flush;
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
