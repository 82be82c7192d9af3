// The GObject side of every Processor: a GstBaseTransform whose virtual functions call a Runner.
#include "element/filter.h"

#include <gst/base/gstbasetransform.h>

#include <atomic>
#include <utility>

#include "common/object.h"
#include "common/stats.h"
#include "element/runner.h"
#include "gpu/caps.h"
#include "gpu/gpu_choice.h"

namespace cudavision {
namespace {

struct State {
  explicit State(const ElementKind& element_kind)
      : kind(element_kind), settings(element_kind.copy_settings) {}

  const ElementKind& kind;
  SharedSettings settings;
  GpuChoice gpu_choice;
  std::unique_ptr<Runner> runner;  // from start to stop
  Outbox outbox;
  std::atomic<GstClockTime> latency = 0;
  StatsCounter stats;
};

using ElementInstance = Instance<GstBaseTransform, State>;

using ProcessorClass = KindClass<GstBaseTransformClass>;

State& state_of(const void* element) { return ElementInstance::state_of(element); }

GstBaseTransformClass& base_class() {
  return *static_cast<GstBaseTransformClass*>(g_type_class_peek(GST_TYPE_BASE_TRANSFORM));
}

// Calls `body` with the Runner, and turns what it throws into an error on the bus.
template <class Body>
bool with_runner(GstBaseTransform* self, const Body& body) {
  Runner* runner = state_of(self).runner.get();
  return runner != nullptr && reporting_errors(self, [&] { body(*runner); });
}

// The whole way from the camera, if that is a cudaurisrc.
Stats stats_of(GstElement* self) {
  const Stats own = state_of(self).stats.read();
  const Stats source = stats_of_source(GST_BASE_TRANSFORM_SINK_PAD(self));
  return {own.frames, own.drops + source.drops, source.reconnects, own.latency + source.latency};
}

void set_context(GstElement* self, GstContext* context) {
  state_of(self).gpu_choice.offer_context(self, context);
  GST_ELEMENT_CLASS(&base_class())->set_context(self, context);
}

gboolean stop(GstBaseTransform* self) {
  State& state = state_of(self);
  state.outbox.stop();
  if (state.runner) {
    reporting_errors(self, [&] { state.runner->drain(); });
  }
  state.runner.reset();
  state.gpu_choice.close();
  return TRUE;
}

gboolean start(GstBaseTransform* self) {
  State& state = state_of(self);
  const bool started = reporting_errors(self, [&] {
    state.runner = std::make_unique<Runner>(
        GST_ELEMENT(self), state.gpu_choice.open(GST_ELEMENT(self)),
        std::unique_ptr<Processor>(static_cast<Processor*>(state.kind.make().release())),
        state.settings.snapshot());
    state.latency = state.runner->holding().latency;
    state.outbox.resume();
    state.stats.reset();
  });
  if (!started) {
    stop(self);
  }
  return started;
}

GstStateChangeReturn change_state(GstElement* self, GstStateChange change) {
  if (change == GST_STATE_CHANGE_PAUSED_TO_READY) {
    state_of(self).outbox.flush();  // frees the streaming thread, which the pads wait for
  }
  return GST_ELEMENT_CLASS(&base_class())->change_state(self, change);
}

GstCaps* transform_caps(GstBaseTransform* self, GstPadDirection /*direction*/, GstCaps* caps,
                        GstCaps* filter) {
  MiniRef<GstCaps> other = in_any_memory(caps, state_of(self).gpu_choice.uses_gpu());
  return filter != nullptr ? gst_caps_intersect_full(filter, other.get(), GST_CAPS_INTERSECT_FIRST)
                           : other.release();
}

GstCaps* fixate_caps(GstBaseTransform* self, GstPadDirection /*direction*/, GstCaps* input,
                     GstCaps* possible) {
  const MiniRef<GstCaps> owned(possible);
  // Unfiltered, since a filter would make "any memory" look like "CUDA memory".
  const MiniRef<GstCaps> downstream(gst_pad_peer_query_caps(self->srcpad, nullptr));
  return choose_output(input, possible, downstream.get()).release();
}

gboolean set_caps(GstBaseTransform* self, GstCaps* input, GstCaps* output) {
  state_of(self).outbox.drain();  // downstream, too, can ask for new caps
  return with_runner(self, [&](Runner& runner) { runner.set_caps(input, output); });
}

gboolean decide_allocation(GstBaseTransform* self, GstQuery* query) {
  return with_runner(self, [&](Runner& runner) { runner.decide_allocation(query); });
}

gboolean propose_allocation(GstBaseTransform* self, GstQuery* /*decided*/, GstQuery* query) {
  return with_runner(self, [&](Runner& runner) { runner.propose_allocation(query); });
}

bool drain(GstBaseTransform* self) {
  return with_runner(self, [](Runner& runner) { runner.drain(); });
}

void add_latency(GstQuery* query, GstClockTime latency) {
  gboolean is_live = FALSE;
  GstClockTime least = 0;
  GstClockTime most = 0;
  gst_query_parse_latency(query, &is_live, &least, &most);
  gst_query_set_latency(query, is_live, least + latency,
                        GST_CLOCK_TIME_IS_VALID(most) ? most + latency : most);
}

gboolean answer_query(GstBaseTransform* self, GstPadDirection direction, GstQuery* query) {
  const GstQueryType type = GST_QUERY_TYPE(query);
  if (type == GST_QUERY_CONTEXT &&
      state_of(self).gpu_choice.answer_context_query(GST_ELEMENT(self), query)) {
    return TRUE;
  }
  if (GST_QUERY_IS_SERIALIZED(query) && direction == GST_PAD_SINK) {
    state_of(self).outbox.drain();
  }
  // Both mean that upstream wants its buffers back.
  if ((type == GST_QUERY_DRAIN || type == GST_QUERY_ALLOCATION) && direction == GST_PAD_SINK &&
      !drain(self)) {
    return FALSE;
  }
  if (!base_class().query(self, direction, query)) {
    return FALSE;
  }
  if (type == GST_QUERY_LATENCY && direction == GST_PAD_SRC) {
    add_latency(query, state_of(self).latency);
  }
  if (type == GST_QUERY_CAPS && direction == GST_PAD_SINK) {
    // GstBaseTransform puts downstream's memory first, whatever we prefer.
    GstCaps* caps = nullptr;
    gst_query_parse_caps_result(query, &caps);
    gst_query_set_caps_result(query, cuda_first(caps).get());
  }
  return TRUE;
}

// Keeps an event in its place among the frames that are held. Returns false if it need not, or must
// not, be handled further.
bool order_with_held_frames(GstBaseTransform* self, GstEvent* event) {
  Outbox& outbox = state_of(self).outbox;
  const GstEventType type = GST_EVENT_TYPE(event);
  if (type == GST_EVENT_FLUSH_START) {
    outbox.flush();
  } else if (type == GST_EVENT_FLUSH_STOP) {
    outbox.flush();
    outbox.resume();
  } else if (type == GST_EVENT_TAG || type == GST_EVENT_CUSTOM_DOWNSTREAM) {
    // These can come with every frame, and to drain for them would spoil the batches.
    return !outbox.follow([self, shared = std::shared_ptr(share_mini_object(event))] {
      gst_pad_push_event(self->srcpad, gst_event_ref(shared.get()));
    });
  } else if (GST_EVENT_IS_SERIALIZED(event)) {
    const GstFlowReturn flow = outbox.drain();
    // No further frame will carry the failure of the last ones upstream.
    if (type == GST_EVENT_EOS && (flow == GST_FLOW_NOT_LINKED || flow == GST_FLOW_NOT_NEGOTIATED)) {
      GST_ELEMENT_FLOW_ERROR(self, flow);
    }
    if (flow != GST_FLOW_ERROR && (type == GST_EVENT_STREAM_START || type == GST_EVENT_SEGMENT)) {
      outbox.forget_flow();
    }
    return type != GST_EVENT_EOS || flow != GST_FLOW_ERROR;
  }
  return true;
}

gboolean handle_sink_event(GstBaseTransform* self, GstEvent* event) {
  MiniRef<GstEvent> owned(event);
  const GstEventType type = GST_EVENT_TYPE(event);
  if (!order_with_held_frames(self, event)) {
    return type != GST_EVENT_EOS;
  }
  const bool ends_frames = type == GST_EVENT_EOS || type == GST_EVENT_FLUSH_STOP ||
                           type == GST_EVENT_CAPS || type == GST_EVENT_GAP;
  // A pipeline whose last kernel failed must not end as if all were well.
  if (ends_frames && !drain(self) && type == GST_EVENT_EOS) {
    return FALSE;
  }
  if (type == GST_EVENT_FLUSH_STOP || type == GST_EVENT_STREAM_START) {
    with_runner(self, [](Runner& runner) { runner.mark_break(); });
  }
  const gboolean is_handled = base_class().sink_event(self, owned.release());
  if (type == GST_EVENT_FLUSH_STOP) {
    // Tags outlast a flush, and the latest may have been discarded with the frames.
    for (guint index = 0; const MiniRef<GstEvent> tags{
             gst_pad_get_sticky_event(self->sinkpad, GST_EVENT_TAG, index)};
         ++index) {
      gst_pad_store_sticky_event(self->srcpad, tags.get());
    }
  }
  return is_handled;
}

GstClockTime stream_time_of(GstBaseTransform* self, GstBuffer* buffer) {
  return self->segment.format == GST_FORMAT_TIME
             ? gst_segment_to_stream_time(&self->segment, GST_FORMAT_TIME, GST_BUFFER_PTS(buffer))
             : GST_BUFFER_PTS(buffer);
}

// If it is never sent, its memory must still outlast the kernel that reads it.
struct HeldFrame : Runner::Processed {
  HeldFrame(GstBaseTransform* holder, Runner::Processed frame)
      : Runner::Processed(std::move(frame)), element(holder) {}
  ~HeldFrame() {
    if (output) {
      reporting_errors(element, [&] { result->finish_reading(); });
    }
  }

  GstBaseTransform* element;
};

GstFlowReturn hold(GstBaseTransform* self, Runner::Processed frame, GstClockTime arrival) {
  State& state = state_of(self);
  if (GST_BUFFER_PTS_IS_VALID(frame.output.get())) {
    self->segment.position = GST_BUFFER_PTS(frame.output.get());
  }
  if (const GstClockTime latency = state.runner->holding().latency;
      state.latency.exchange(latency) != latency) {
    gst_element_post_message(GST_ELEMENT(self), gst_message_new_latency(GST_OBJECT(self)));
  }
  const auto held = std::make_shared<HeldFrame>(self, std::move(frame));
  const auto send = [self, held, arrival] {
    state_of(self).stats.count_frame(gst_util_get_timestamp() - arrival);
    return reporting_errors(self,
                            [&] {
                              held->result->annotate(Scene(held->output.get()),
                                                     GST_BUFFER_PTS(held->output.get()));
                            })
               ? gst_pad_push(self->srcpad, held->output.release())
               : GST_FLOW_ERROR;
  };
  return state.outbox.hold(held->result, send, state.runner->holding().frames);
}

GstFlowReturn submit_input(GstBaseTransform* self, gboolean is_discontinuous, GstBuffer* input) {
  const GstFlowReturn flow = base_class().submit_input_buffer(self, is_discontinuous, input);
  if (flow == GST_BASE_TRANSFORM_FLOW_DROPPED) {
    state_of(self).stats.count_drop();
  }
  return flow;
}

GstFlowReturn generate_output(GstBaseTransform* self, GstBuffer** output) {
  MiniRef<GstBuffer> input(std::exchange(self->queued_buf, nullptr));
  if (!input) {
    return GST_FLOW_OK;
  }
  const GstClockTime arrival = gst_util_get_timestamp();
  const GstClockTime stream_time = stream_time_of(self, input.get());
  if (GST_CLOCK_TIME_IS_VALID(stream_time)) {
    gst_object_sync_values(GST_OBJECT(self), stream_time);
  }

  GstFlowReturn flow = GST_FLOW_OK;
  const auto acquire_output = [self, &flow] {
    GstBuffer* buffer = nullptr;
    flow = base_class().prepare_output_buffer(self, nullptr, &buffer);
    if (flow == GST_FLOW_ERROR) {
      throw ResourceError(GST_RESOURCE_ERROR_NO_SPACE_LEFT,
                          "There is no memory for another frame. Use smaller frames, fewer streams "
                          "or shorter queues.");
    }
    return MiniRef<GstBuffer>(buffer);
  };
  const bool processed = with_runner(self, [&](Runner& runner) {
    const auto settings = state_of(self).settings.snapshot();
    Runner::Processed frame =
        runner.process(std::move(input), stream_time, settings, acquire_output);
    if (frame.result) {
      flow = hold(self, std::move(frame), arrival);
    } else {
      *output = frame.output.release();
    }
  });
  return processed ? flow : GST_FLOW_ERROR;
}

void init_filter_class(gpointer type_class, gpointer kind) {
  const MiniRef<GstCaps> caps = supported_caps(true);
  GST_MINI_OBJECT_FLAG_SET(caps.get(), GST_MINI_OBJECT_FLAG_MAY_BE_LEAKED);
  static_cast<ProcessorClass*>(type_class)
      ->describe<ElementInstance>(*static_cast<const ElementKind*>(kind), caps.get());

  GObjectClass* object_class = G_OBJECT_CLASS(type_class);
  object_class->finalize = ElementInstance::finalize<gst_base_transform_get_type>;
  install(object_class, GpuChoice::properties(),
          [](const void* self) -> auto& { return state_of(self).gpu_choice; });

  GstElementClass* element_class = GST_ELEMENT_CLASS(type_class);
  element_class->change_state = change_state;
  element_class->set_context = set_context;

  GstBaseTransformClass* transform_class = GST_BASE_TRANSFORM_CLASS(type_class);
  transform_class->start = start;
  transform_class->stop = stop;
  transform_class->transform_caps = transform_caps;
  transform_class->fixate_caps = fixate_caps;
  transform_class->set_caps = set_caps;
  transform_class->decide_allocation = decide_allocation;
  transform_class->propose_allocation = propose_allocation;
  transform_class->query = answer_query;
  transform_class->sink_event = handle_sink_event;
  transform_class->submit_input_buffer = submit_input;
  transform_class->generate_output = generate_output;
  // generate_output does the work of these two. Without `transform`, though, GstBaseTransform
  // would go into passthrough and never ask for a pool.
  transform_class->copy_metadata = nullptr;
  transform_class->transform = [](GstBaseTransform*, GstBuffer*, GstBuffer*) {
    return GST_FLOW_NOT_SUPPORTED;
  };
}

void init_inspector_class(gpointer type_class, gpointer kind) {
  init_filter_class(type_class, kind);
  install(G_OBJECT_CLASS(type_class), stats_property(stats_of));
  GST_ELEMENT_CLASS(type_class)->change_state = [](GstElement* self, GstStateChange change) {
    if (change == GST_STATE_CHANGE_NULL_TO_READY) {  // in which a decoder makes a context next
      state_of(self).gpu_choice.lead_into_primary_context(self);
    }
    return change_state(self, change);
  };
}

template <bool kDropsLateFrames>
void init_processor(GTypeInstance* instance, gpointer type_class) {
  auto* self = reinterpret_cast<ElementInstance*>(instance);
  self->state = new State(*static_cast<ProcessorClass*>(type_class)->kind);
  gst_base_transform_set_qos_enabled(&self->parent, kDropsLateFrames);
}

GType define_processor(const ElementKind& kind, GClassInitFunc init_class, GInstanceInitFunc init) {
  return define_element(GST_TYPE_BASE_TRANSFORM, kind.names,
                        {.class_size = sizeof(ProcessorClass),
                         .class_init = init_class,
                         .class_data = &kind,
                         .instance_size = sizeof(ElementInstance),
                         .instance_init = init});
}

}  // namespace

GType Processor::define_type(const ElementKind& kind) {
  return define_processor(kind, init_filter_class, init_processor<true>);
}

GType Inspector::define_type(const ElementKind& kind) {
  return define_processor(kind, init_inspector_class, init_processor<false>);
}

}  // namespace cudavision
