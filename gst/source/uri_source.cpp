// cudaurisrc: the bin, its properties and its one pad. An Input fills it at each start.
#include <format>

#include "common/errors.h"
#include "common/object.h"
#include "common/settings.h"
#include "elements.h"
#include "gpu/gpu_choice.h"
#include "source/camera.h"
#include "source/parts.h"
#include "source/status_relay.h"

namespace cudavision {
namespace {

constexpr ElementNames kSourceNames{
    "cudaurisrc", "GstCudaUriSrc", "Camera, video or photo", "Source/Video/Hardware",
    "Decodes a URI into upright frames in CUDA memory, and reconnects to cameras"};

struct Source {
  GstPad* output = nullptr;
  StatusRelay statuses{output};
  SharedSettings settings{copy_settings<SourceSettings>};
  GpuChoice gpu_choice;
  StatsCounter stats;
  std::atomic<bool> is_camera = false;
  // What an HTTP server said as the element got ready, and for which uri.
  std::optional<std::pair<std::string, Answer>> answer;
  std::future<void> loading_decoders;
  // These two are from start to stop.
  std::optional<Address> address;
  std::unique_ptr<Input> input;
};

using SourceInstance = Instance<GstBin, Source>;

Source& source_of(const void* element) { return SourceInstance::state_of(element); }

GstBinClass& bin_class() { return *static_cast<GstBinClass*>(g_type_class_peek(GST_TYPE_BIN)); }

std::vector<Property> source_properties() {
  using Settings = SourceSettings;
  Properties<Settings> table;
  table.that_change(Changes::kBeforeStart);
  table.text("uri", &Settings::uri, "A camera's address, a webcam such as /dev/video0, or a file");
  table.choice("live", &Settings::live,
               {"GstCudaVisionLive",
                {{Live::kAuto, "auto", "Tell by its name, or else ask its server"},
                 {Live::kTrue, "true", "A camera"},
                 {Live::kFalse, "false", "A file"}}},
               "Whether an HTTP address is a camera");
  table.text("tls-ca-file", &Settings::tls_ca_file,
             "A PEM file with a camera's own certificate, or that of its authority");
  table.number("timeout", &Settings::timeout, 0.1, 3600,
               "Seconds of silence after which a camera counts as lost");
  table.flag("reconnect", &Settings::reconnect, "Reconnect to a lost camera, and do not fail");
  table.number("duration", &Settings::duration, 0, 86400,
               "Seconds that a photo lasts, at 30 frames/s (0: one frame)");
  table.choice("transport", &Settings::transport,
               {"GstCudaVisionTransport",
                {{Transport::kAuto, "auto", "TCP, or UDP if that gives nothing"},
                 {Transport::kTcp, "tcp", "TCP"},
                 {Transport::kUdp, "udp", "UDP"}}},
               "How an RTSP camera sends its video");
  table.number("latency", &Settings::latency, 0, 10'000,
               "The longest wait for a late RTP packet, in milliseconds");
  table.text("webcam-caps", &Settings::webcam_caps,
             "A webcam's mode, such as image/jpeg,width=1280 (unset: MJPEG, near 1080p)");
  return table.all();
}

Property stream_id_property() {
  return {g_param_spec_string("stream-id", "stream-id", "The uri without its secrets", nullptr,
                              static_cast<GParamFlags>(G_PARAM_READABLE | G_PARAM_STATIC_STRINGS)),
          nullptr, [](const void* self, GValue* value) {
            try {
              const Address address(source_of(self).settings.snapshot<SourceSettings>()->uri);
              g_value_take_string(value, valid_utf8(address.shown).release());
            } catch (const std::invalid_argument&) {
              g_value_set_string(value, nullptr);  // the start will tell why
            }
          }};
}

// So does a pad that is not linked yet.
bool downstream_takes_cuda(GstPad* output) {
  const MiniRef<GstCaps> cuda(gst_caps_from_string("video/x-raw(memory:CUDAMemory)"));
  return !gst_caps_is_empty(MiniRef<GstCaps>(gst_pad_peer_query_caps(output, cuda.get())).get());
}

// Only an HTTP address may need a request to tell. If that gets no answer, a camera may be down,
// but a file that is missing must not be waited for.
bool leads_to_camera(GstElement* self, const SourceSettings& settings) {
  const Address address(settings.uri);
  if (address.kind == Address::Kind::kHttp && settings.live != Live::kAuto) {
    return settings.live == Live::kTrue;
  }
  if (const std::optional<bool> is_camera = address.is_camera()) {
    return *is_camera;
  }
  auto& answer = source_of(self).answer;
  if (!answer || answer->first != settings.uri) {
    answer.emplace(settings.uri, ask_server(address, settings, {}));
  }
  const Answer::Kind kind = answer->second.kind;
  return kind == Answer::Kind::kLive ||
         (kind == Answer::Kind::kNone && address.is_named_like_a_camera());
}

// A sink that waits for a first frame holds up all the others, and a camera may be down. At the
// start it would be too late, as the sinks are then waiting already.
void get_ready(GstElement* self) {
  Source& source = source_of(self);
  const auto settings = source.settings.snapshot<SourceSettings>();
  if (!settings->uri.empty() && source.gpu_choice.uses_gpu()) {
    source.loading_decoders = load_decoders_early(Address(settings->uri));
  }
  const bool is_camera = !settings->uri.empty() && leads_to_camera(self, *settings);
  if (is_camera) {
    keep_sinks_from_waiting(source.output);
  }
  if (source.answer) {
    GstStructure* fields = gst_structure_new("cudaurisrc-kind", "kind", G_TYPE_STRING,
                                             is_camera ? "camera" : "file", nullptr);
    gst_element_post_message(self, gst_message_new_element(GST_OBJECT(self), fields));
  }
}

void start(GstElement* self) {
  Source& source = source_of(self);
  const auto settings = source.settings.snapshot<SourceSettings>();
  source.address.emplace(settings->uri);
  source.is_camera = leads_to_camera(self, *settings);
  std::optional<Answer> answer;
  if (auto asked = std::exchange(source.answer, {}); asked && asked->first == settings->uri) {
    answer = std::move(asked->second);
  }
  if (!source.is_camera && answer && answer->loss.kind == Loss::Kind::kLogin) {
    throw ResourceError(GST_RESOURCE_ERROR_NOT_AUTHORIZED,  // with no second login
                        std::format("{} {}", source.address->shown, answer->loss.reason));
  }
  source.stats.reset();
  InputPlan plan{self, source.output, &source.stats, *settings, *source.address};
  if (const std::unique_ptr<Gpu> gpu = source.gpu_choice.open(self)) {
    plan.decoding = {driver::device_of(gpu->context()), downstream_takes_cuda(source.output)};
    plan.cuda_context = MiniRef<GstContext>(gst_context_new_cuda_context(gpu->context()));
    plan.spares = gpu->spares();
  }
  source.input = source.is_camera ? open_camera(std::move(plan), std::move(answer))
                                  : open_recording(std::move(plan));
}

void stop(GstElement* self) {
  Source& source = source_of(self);
  gst_ghost_pad_set_target(GST_GHOST_PAD(source.output), nullptr);
  while (const GList* parts = GST_BIN_CHILDREN(self)) {
    const ObjectRef<GstElement> part(GST_ELEMENT(gst_object_ref(parts->data)));
    gst_element_set_state(part.get(), GST_STATE_NULL);
    gst_bin_remove(GST_BIN(self), part.get());
    // Or that would happen with its last message, on a thread whose context nobody restores.
    if (std::string_view(G_OBJECT_TYPE_NAME(part.get())) == "GstCudaConvertScale") {
      g_object_run_dispose(G_OBJECT(part.get()));
    }
  }
  source.input.reset();
  source.gpu_choice.close();
}

GstStateChangeReturn apply_change(GstElement* self, GstStateChange change) {
  Source& source = source_of(self);
  const bool starts = change == GST_STATE_CHANGE_READY_TO_PAUSED;
  if (change == GST_STATE_CHANGE_NULL_TO_READY &&
      !reporting_errors(self, [&] { get_ready(self); })) {
    return GST_STATE_CHANGE_FAILURE;
  }
  if (change == GST_STATE_CHANGE_READY_TO_NULL) {
    source.answer.reset();
    source.loading_decoders = {};
  }
  if (change == GST_STATE_CHANGE_PAUSED_TO_READY && source.input) {
    source.input->halt();
  }
  const GstStateChangeReturn result = starts && !reporting_errors(self, [&] { start(self); })
                                          ? GST_STATE_CHANGE_FAILURE
                                          : bin_class().parent_class.change_state(self, change);
  const bool has_failed_to_start = starts && result == GST_STATE_CHANGE_FAILURE;
  if (has_failed_to_start && source.input) {
    source.input->halt();
  }
  if (has_failed_to_start || GST_STATE_TRANSITION_NEXT(change) <= GST_STATE_READY) {
    stop(self);
  } else if (change == GST_STATE_CHANGE_PAUSED_TO_PLAYING && source.input) {
    source.input->play();
  }
  return result;
}

// cudaconvertscale leaves its context current on the thread that frees it (GStreamer 1.28.1), and
// the application's PyTorch would then work in that.
GstStateChangeReturn change_state(GstElement* self, GstStateChange change) {
  if (change != GST_STATE_CHANGE_PAUSED_TO_READY || !source_of(self).gpu_choice.uses_gpu()) {
    return apply_change(self, change);
  }
  GstStateChangeReturn result = GST_STATE_CHANGE_FAILURE;
  driver::restoring_context([&] { result = apply_change(self, change); });
  return result;
}

gboolean send_event(GstElement* self, GstEvent* event) {
  if (GST_EVENT_TYPE(event) != GST_EVENT_EOS) {
    return bin_class().parent_class.send_event(self, event);
  }
  // gst_element_send_event holds the state lock, so the input stays.
  const MiniRef<GstEvent> owned(event);
  if (Input* input = source_of(self).input.get()) {
    input->end();
  }
  return TRUE;
}

void set_context(GstElement* self, GstContext* context) {
  source_of(self).gpu_choice.offer_context(self, context);
  bin_class().parent_class.set_context(self, context);
}

// The HTTP elements tell of each request, with its address and its login.
bool quotes_a_request(const GstStructure* fields) {
  return fields != nullptr && gst_structure_has_field(fields, "uri");
}

// What a part has to say does not name the input, or names it with its password.
void handle_message(GstBin* self, GstMessage* message) {
  const GstMessageType type = GST_MESSAGE_TYPE(message);
  const std::optional<Address>& address = source_of(self).address;
  if (type == GST_MESSAGE_ELEMENT && quotes_a_request(gst_message_get_structure(message))) {
    gst_message_unref(message);
    return;
  }
  if ((type != GST_MESSAGE_ERROR && type != GST_MESSAGE_WARNING) || !address) {
    bin_class().handle_message(self, message);
    return;
  }
  const MiniRef<GstMessage> owned(message);
  const std::string cause = address->without_secrets(text_of(message));
  if (type == GST_MESSAGE_WARNING) {
    post_warning(GST_ELEMENT(self), std::format("{}: {}.", address->shown, cause));
    return;
  }
  const bool is_camera = source_of(self).is_camera;
  const bool is_downstream = cause.find("not-negotiated") != std::string::npos;
  const ResourceError error(
      GST_RESOURCE_ERROR_READ,
      std::format("{} cannot be {} ({}).", address->shown,
                  is_downstream ? "given in a form that the next element takes"
                  : is_camera   ? "passed on"
                                : "read as a photo or a video",
                  cause));
  post_error(GST_ELEMENT(self), error, std::source_location::current());
}

// cudareport writes a camera's state too.
gboolean post_message(GstElement* self, GstMessage* message) {
  if (GST_MESSAGE_SRC(message) == GST_OBJECT(self) && gst_message_has_name(message, "cudaurisrc")) {
    const GstStructure* fields = gst_message_get_structure(message);
    source_of(self).statuses.send({gst_structure_get_string(fields, "state"),
                                   gst_structure_get_string(fields, "reason"),
                                   gst_structure_get_string(fields, "stream-id")});
  }
  return bin_class().parent_class.post_message(self, message);
}

// Names the stream after its input. Also, it is upright now, and players must not turn it again.
GstEvent* as_sent_on(GstEvent* event, const Address& address) {
  MiniRef<GstEvent> owned(event);
  if (GST_EVENT_TYPE(event) == GST_EVENT_STREAM_START) {
    GstEvent* start = gst_event_new_stream_start(valid_utf8(address.shown).get());
    gst_event_set_group_id(start, gst_util_group_id_next());
    return start;
  }
  if (GST_EVENT_TYPE(event) == GST_EVENT_TAG) {
    GstTagList* tags = nullptr;
    gst_event_parse_tag(event, &tags);
    tags = gst_tag_list_copy(tags);
    gst_tag_list_remove_tag(tags, GST_TAG_IMAGE_ORIENTATION);
    return gst_event_new_tag(tags);
  }
  return owned.release();
}

void init_class(gpointer type_class, gpointer /*data*/) {
  GObjectClass* object_class = G_OBJECT_CLASS(type_class);
  object_class->finalize = SourceInstance::finalize<gst_bin_get_type>;
  install(object_class, source_properties(),
          [](const void* self) -> auto& { return source_of(self).settings; });
  install(object_class, GpuChoice::properties(),
          [](const void* self) -> auto& { return source_of(self).gpu_choice; });
  install(object_class, stream_id_property());
  install(object_class,
          stats_property([](GstElement* self) { return source_of(self).stats.read(); }));

  GstElementClass* element_class = GST_ELEMENT_CLASS(type_class);
  element_class->change_state = change_state;
  element_class->post_message = post_message;
  element_class->send_event = send_event;
  element_class->set_context = set_context;
  GST_BIN_CLASS(type_class)->handle_message = handle_message;
  set_names(element_class, kSourceNames);
  static GstStaticPadTemplate output =
      GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS,
                              GST_STATIC_CAPS("video/x-raw(memory:CUDAMemory); video/x-raw"));
  gst_element_class_add_static_pad_template(element_class, &output);
}

void init_instance(GTypeInstance* instance, gpointer type_class) {
  auto* self = reinterpret_cast<GstElement*>(instance);
  auto* source = new Source{gst_ghost_pad_new_no_target_from_template(
      "src", gst_element_class_get_pad_template(GST_ELEMENT_CLASS(type_class), "src"))};
  reinterpret_cast<SourceInstance*>(instance)->state = source;
  gst_element_add_pad(self, source->output);
  add_probe(source->output, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, [source](GstPadProbeInfo& info) {
    if (const GstCaps* caps = new_caps_in(info)) {
      log_decision(GST_PAD_PARENT(source->output),
                   std::string("format: ") + OwnedString(gst_caps_to_string(caps)).get());
    }
    if (GST_EVENT_TYPE(info.data) == GST_EVENT_CUSTOM_DOWNSTREAM_STICKY &&
        quotes_a_request(gst_event_get_structure(GST_PAD_PROBE_INFO_EVENT(&info)))) {
      return GST_PAD_PROBE_DROP;
    }
    if (source->address) {
      info.data = as_sent_on(GST_PAD_PROBE_INFO_EVENT(&info), *source->address);
    }
    return GST_PAD_PROBE_OK;
  });
  add_probe(source->output, GST_PAD_PROBE_TYPE_BUFFER, [source](GstPadProbeInfo& /*info*/) {
    source->statuses.push_unsent();
    return GST_PAD_PROBE_OK;
  });
  // appsrc would flush for a camera's seek, and not start again.
  gst_pad_set_event_function(
      source->output, [](GstPad* pad, GstObject* parent, GstEvent* event) -> gboolean {
        if (GST_EVENT_TYPE(event) == GST_EVENT_SEEK && source_of(parent).is_camera) {
          gst_event_unref(event);
          return FALSE;
        }
        return gst_pad_event_default(pad, parent, event);
      });
  gst_pad_set_query_function(
      source->output, [](GstPad* pad, GstObject* parent, GstQuery* query) -> gboolean {
        Source& own = source_of(parent);
        return answer_stats_query(query, own.stats) ||
               (GST_QUERY_TYPE(query) == GST_QUERY_CONTEXT &&
                own.gpu_choice.answer_context_query(GST_ELEMENT(parent), query)) ||
               gst_pad_query_default(pad, parent, query);
      });
  // It is a source also while it is empty.
  gst_bin_set_suppressed_flags(GST_BIN(self), GST_ELEMENT_FLAG_SOURCE);
  GST_OBJECT_FLAG_SET(self, GST_ELEMENT_FLAG_SOURCE);
}

}  // namespace

bool register_uri_source(GstPlugin* plugin) {
  const GType type = define_element(GST_TYPE_BIN, kSourceNames,
                                    {.class_size = sizeof(GstBinClass),
                                     .class_init = init_class,
                                     .instance_size = sizeof(SourceInstance),
                                     .instance_init = init_instance});
  return gst_element_register(plugin, kSourceNames.factory, GST_RANK_NONE, type);
}

}  // namespace cudavision
