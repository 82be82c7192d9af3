#include "element/annotator.h"

#include <gst/base/gstbasetransform.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "common/errors.h"
#include "meta/weak_boxes.h"

namespace cudavision {
namespace {

// The event that carries a Scene's events without a frame. They lie on an empty buffer in it.
constexpr const char* kLooseEvents = "cudavision-events";
constexpr FrameTime kNoFrame{GST_CLOCK_TIME_NONE, GST_CLOCK_TIME_NONE, 0};

MiniRef<GstEvent> wrap_events(std::vector<SceneEvent> events, const FrameTime& time) {
  const MiniRef<GstBuffer> carrier(gst_buffer_new());
  Scene(carrier.get()).add_events(std::move(events));
  return MiniRef<GstEvent>(gst_event_new_custom(
      GST_EVENT_CUSTOM_DOWNSTREAM,
      gst_structure_new(kLooseEvents, "scene", GST_TYPE_BUFFER, carrier.get(), "pts", G_TYPE_UINT64,
                        time.pts, "position", G_TYPE_UINT64, time.position, "duration",
                        G_TYPE_UINT64, time.duration, nullptr)));
}

void unwrap_events(GstEvent* event, Annotator& reader) {
  const GstStructure* fields = gst_event_get_structure(event);
  FrameTime time = kNoFrame;
  gst_structure_get(fields, "pts", G_TYPE_UINT64, &time.pts, "position", G_TYPE_UINT64,
                    &time.position, "duration", G_TYPE_UINT64, &time.duration, nullptr);
  reader.handle_events(
      Scene(gst_value_get_buffer(gst_structure_get_value(fields, "scene"))).events(), time);
}

struct AnnotatorState {
  const ElementKind& kind;
  SharedSettings settings{kind.copy_settings};
  std::unique_ptr<Annotator> annotator;  // from start to stop
  GstClockTime frame_period = 0;         // 0 if the caps give no rate
  Size frame_size;
  MiniRef<GstCaps> caps;
  FrameTime last_frame = kNoFrame;
  std::vector<MiniRef<GstEvent>> unsent;
  std::atomic<double> weakest_wanted = 1;
  std::mutex published_mutex;
  OwnedStructure published;

  void publish(OwnedStructure value) {
    const std::scoped_lock lock(published_mutex);
    published = std::move(value);
  }

  void send_unsent(GstBaseTransform* self) {
    for (MiniRef<GstEvent>& event : std::exchange(unsent, {})) {
      gst_pad_push_event(self->srcpad, event.release());
    }
  }

  Annotator& with_latest_settings(GstBaseTransform* self) const {
    annotator->take_settings(GST_ELEMENT(self), settings.snapshot());
    return *annotator;
  }
};

using AnnotatorInstance = Instance<GstBaseTransform, AnnotatorState>;
using AnnotatorClass = KindClass<GstBaseTransformClass>;

gboolean start_annotator(GstBaseTransform* self) {
  AnnotatorState& state = AnnotatorInstance::state_of(self);
  state.last_frame = kNoFrame;
  state.publish(nullptr);
  state.annotator.reset(static_cast<Annotator*>(state.kind.make().release()));
  return reporting_errors(self, [&] { state.with_latest_settings(self).start(); });
}

gboolean note_caps(GstBaseTransform* self, GstCaps* caps, GstCaps* /*output*/) {
  AnnotatorInstance::state_of(self).caps = share_mini_object(caps);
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
  AnnotatorState& state = AnnotatorInstance::state_of(self);
  const bool is_handled =
      reporting_errors(self, [&] { state.with_latest_settings(self).handle(Scene(buffer), time); });
  state.last_frame = time;
  state.send_unsent(self);
  return is_handled ? GST_FLOW_OK : GST_FLOW_ERROR;
}

GstBaseTransformClass& transform_class() {
  return *GST_BASE_TRANSFORM_CLASS(g_type_class_peek(GST_TYPE_BASE_TRANSFORM));
}

void tell_of_event(Annotator& annotator, GstEvent* event) {
  if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP) {
    annotator.break_time();
  } else if (GST_EVENT_TYPE(event) == GST_EVENT_EOS) {
    annotator.finish();
  } else if (gst_event_has_name(event, kLooseEvents)) {
    unwrap_events(event, annotator);
  } else if (const std::optional<SourceStatus> status = SourceStatus::in(event)) {
    annotator.handle_status(*status);
  }
}

gboolean notice_event(GstBaseTransform* self, GstEvent* event) {
  AnnotatorState& state = AnnotatorInstance::state_of(self);
  // Only serialized events hold the stream's lock, which keeps the calls one at a time.
  if (!GST_EVENT_IS_SERIALIZED(event) || !state.annotator) {
    return transform_class().sink_event(self, event);
  }
  reporting_errors(self, [&] { tell_of_event(state.with_latest_settings(self), event); });
  if (GST_EVENT_TYPE(event) == GST_EVENT_EOS) {
    state.send_unsent(self);
  }
  const gboolean is_handled = transform_class().sink_event(self, event);
  state.send_unsent(self);
  return is_handled;
}

gboolean notice_query(GstBaseTransform* self, GstPadDirection direction, GstQuery* query) {
  if (GST_QUERY_TYPE(query) == GST_QUERY_CUSTOM) {
    note_weakest_wanted(query, AnnotatorInstance::state_of(self).weakest_wanted);
  }
  return transform_class().query(self, direction, query);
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
  own.parent.query = notice_query;
  own.parent.stop = [](GstBaseTransform* self) -> gboolean {
    AnnotatorInstance::state_of(self).annotator.reset();
    AnnotatorInstance::state_of(self).caps.reset();
    return TRUE;
  };
}

void init_annotator(GTypeInstance* instance, gpointer type_class) {
  auto* self = reinterpret_cast<AnnotatorInstance*>(instance);
  self->state = new AnnotatorState{*static_cast<AnnotatorClass*>(type_class)->kind};
  gst_base_transform_set_passthrough(&self->parent, TRUE);
}

struct PublishingKind {
  const ElementKind& kind;
  const char* property;
  const char* help;
};

void init_publishing_class(gpointer type_class, gpointer data) {
  const auto& [kind, name, help] = *static_cast<const PublishingKind*>(data);
  init_annotator_class(type_class, const_cast<ElementKind*>(&kind));
  const auto flags = static_cast<GParamFlags>(G_PARAM_READABLE | G_PARAM_STATIC_STRINGS);
  install(G_OBJECT_CLASS(type_class),
          {g_param_spec_boxed(name, name, help, GST_TYPE_STRUCTURE, flags), nullptr,
           [name](const void* self, GValue* value) {
             AnnotatorState& state = AnnotatorInstance::state_of(self);
             const std::scoped_lock lock(state.published_mutex);
             g_value_take_boxed(value, state.published ? gst_structure_copy(state.published.get())
                                                       : gst_structure_new_empty(name));
           }});
}

GType define_annotator(const ElementNames& names, GClassInitFunc init_class, const void* data) {
  return define_element(GST_TYPE_BASE_TRANSFORM, names,
                        {.class_size = sizeof(AnnotatorClass),
                         .class_init = init_class,
                         .class_data = data,
                         .instance_size = sizeof(AnnotatorInstance),
                         .instance_init = init_annotator});
}

}  // namespace

GType Annotator::define_type(const ElementKind& kind) {
  return define_annotator(kind.names, init_annotator_class, &kind);
}

GType Annotator::define_publishing_type(const ElementKind& kind, const char* property,
                                        const char* help) {
  // Like the type, it is never freed.
  return define_annotator(kind.names, init_publishing_class,
                          new PublishingKind{kind, property, help});
}

void Annotator::publish(OwnedStructure value) {
  AnnotatorInstance::state_of(element()).publish(std::move(value));
}

Size Annotator::frame_size() const { return AnnotatorInstance::state_of(element()).frame_size; }

GstCaps* Annotator::frame_caps() const { return AnnotatorInstance::state_of(element()).caps.get(); }

void Annotator::send_events(std::vector<SceneEvent> events) {
  if (AnnotatorState& state = AnnotatorInstance::state_of(element()); !events.empty()) {
    state.unsent.push_back(wrap_events(std::move(events), state.last_frame));
  }
}

void Annotator::ask_for_weak_boxes(double confidence) {
  AnnotatorInstance::state_of(element()).weakest_wanted = confidence;
}

}  // namespace cudavision
