// nvcodec's decoders end their NVDEC session when they stop. This derives a class from each that
// stops only the codec's base class, which forgets the whole stream. At the next start, nvcodec
// finds its session and sets it up anew, as it does when a stream changes its size.
#include "source/decoder_loan.h"

#include <gst/video/video.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <format>

#include "source/h264.h"
#include "source/parts.h"

namespace cudavision {
namespace {

constexpr std::string_view kLendingSuffix = "-reusable";
constexpr std::array<std::string_view, 5> kLentCodecs{"video/x-h264", "video/x-h265", "video/x-vp8",
                                                      "video/x-vp9", "video/x-av1"};

struct NvdecSession {
  std::atomic<bool> has_ended = false;
  std::atomic<bool> has_failed = false;
  bool is_kept = false;       // from a stop to the next start
  bool is_inherited = false;  // from that start to the first frame
  std::unique_ptr<GstVideoCodecState, Releaser<gst_video_codec_state_unref>> format;
};

constexpr const char* kSessionKey = "cudavision-session";

NvdecSession& session_of(void* decoder) {
  return *static_cast<NvdecSession*>(g_object_get_data(G_OBJECT(decoder), kSessionKey));
}

GstVideoDecoderClass& nvcodec_class(void* decoder) {
  return *static_cast<GstVideoDecoderClass*>(g_type_class_peek_parent(G_OBJECT_GET_CLASS(decoder)));
}

// decodebin takes only factories, so a spare reaches it through the constructor.
Spares::Thing& next_to_construct() {
  thread_local Spares::Thing decoder;
  return decoder;
}

GObject* construct_decoder(GType type, guint count, GObjectConstructParam* properties) {
  if (const Spares::Thing spare = std::move(next_to_construct());
      spare && G_OBJECT_TYPE(spare.get()) == type) {
    GObject* decoder = G_OBJECT(gst_object_ref(spare.get()));
    g_object_force_floating(decoder);
    return decoder;
  }
  GObject* decoder =
      G_OBJECT_CLASS(g_type_class_peek(g_type_parent(type)))->constructor(type, count, properties);
  g_object_set_data_full(decoder, kSessionKey, new NvdecSession,
                         [](gpointer session) { delete static_cast<NvdecSession*>(session); });
  return decoder;
}

gboolean open_decoder(GstVideoDecoder* decoder) {
  NvdecSession& session = session_of(decoder);
  session.has_ended = false;
  session.is_inherited = std::exchange(session.is_kept, false);
  return nvcodec_class(decoder).open(decoder);
}

gboolean note_format(GstVideoDecoder* decoder, GstVideoCodecState* format) {
  session_of(decoder).format.reset(gst_video_codec_state_ref(format));
  return nvcodec_class(decoder).set_format(decoder, format);
}

bool starts_afresh(const GstVideoCodecFrame* frame, const GstCaps* caps) {
  if (media_type(caps) != "video/x-h264") {
    return GST_VIDEO_CODEC_FRAME_IS_SYNC_POINT(frame);
  }
  std::string bytes;
  append(bytes, frame->input_buffer);
  return is_idr_frame(bytes, text_in(caps, "stream-format") == "byte-stream");
}

GstFlowReturn handle_frame(GstVideoDecoder* decoder, GstVideoCodecFrame* frame) {
  NvdecSession& session = session_of(decoder);
  const GstVideoDecoderClass& nvcodec = nvcodec_class(decoder);
  bool is_inherited = std::exchange(session.is_inherited, false);
  // Otherwise it would build on the last file's pictures.
  if (is_inherited && session.format && !starts_afresh(frame, session.format->caps)) {
    is_inherited = false;
    nvcodec.stop(decoder);
    nvcodec.start(decoder);
    nvcodec.set_format(decoder, session.format.get());
  }
  GstFlowReturn flow = nvcodec.handle_frame(decoder, frame);
  // For VP8 and AV1, nvcodec sees nothing new. It would negotiate only in the middle of its first
  // output, two frames from now, and free the CUDA stream that it is using (GStreamer 1.28.1).
  if (is_inherited && flow == GST_FLOW_OK && !gst_pad_has_current_caps(decoder->srcpad) &&
      !gst_video_decoder_negotiate(decoder)) {
    flow = GST_FLOW_NOT_NEGOTIATED;
  }
  if (flow < GST_FLOW_EOS) {
    session.has_failed = true;
  }
  return flow;
}

gboolean note_end(GstVideoDecoder* decoder, GstEvent* event) {
  if (const GstEventType type = GST_EVENT_TYPE(event);
      type == GST_EVENT_EOS || type == GST_EVENT_FLUSH_START) {
    session_of(decoder).has_ended = type == GST_EVENT_EOS;
  }
  return nvcodec_class(decoder).sink_event(decoder, event);
}

gboolean stop_decoder(GstVideoDecoder* decoder) {
  NvdecSession& session = session_of(decoder);
  session.is_kept = session.has_ended && !session.has_failed;
  GstVideoDecoderClass* own = &nvcodec_class(decoder);
  return (session.is_kept ? GST_VIDEO_DECODER_CLASS(g_type_class_peek_parent(own)) : own)
      ->stop(decoder);
}

gboolean close_decoder(GstVideoDecoder* decoder) {
  return session_of(decoder).is_kept || nvcodec_class(decoder).close(decoder);
}

void dispose_decoder(GObject* decoder) {
  if (std::exchange(session_of(decoder).is_kept, false)) {
    close_decoder(GST_VIDEO_DECODER(decoder));
  }
  G_OBJECT_CLASS(&nvcodec_class(decoder))->dispose(decoder);
}

void init_lending_class(gpointer type_class, gpointer /*data*/) {
  G_OBJECT_CLASS(type_class)->constructor = construct_decoder;
  G_OBJECT_CLASS(type_class)->dispose = dispose_decoder;
  GstVideoDecoderClass* decoder_class = GST_VIDEO_DECODER_CLASS(type_class);
  decoder_class->open = open_decoder;
  decoder_class->set_format = note_format;
  decoder_class->handle_frame = handle_frame;
  decoder_class->sink_event = note_end;
  decoder_class->stop = stop_decoder;
  decoder_class->close = close_decoder;
}

void register_lending_factory(GstElementFactory* original, const std::string& name) {
  const ObjectRef<GstPluginFeature> loaded(gst_plugin_feature_load(GST_PLUGIN_FEATURE(original)));
  const GType parent =
      loaded ? gst_element_factory_get_element_type(GST_ELEMENT_FACTORY(loaded.get())) : 0;
  if (g_type_is_a(parent, GST_TYPE_VIDEO_DECODER) == FALSE) {
    return;
  }
  GTypeQuery sizes;
  g_type_query(parent, &sizes);
  const GType type = g_type_register_static_simple(
      parent, std::format("{}Reusable", sizes.type_name).c_str(), sizes.class_size,
      init_lending_class, sizes.instance_size, nullptr, G_TYPE_FLAG_NONE);
  gst_element_register(nullptr, name.c_str(), GST_RANK_NONE, type);
}

}  // namespace

ObjectRef<GstElementFactory> lending_factory(GstElementFactory* factory, const GstCaps* caps) {
  if (std::ranges::find(kLentCodecs, media_type(caps)) == kLentCodecs.end()) {
    return nullptr;
  }
  const std::string name = std::format("{}{}", GST_OBJECT_NAME(factory), kLendingSuffix);
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (!is_installed(name.c_str())) {
    register_lending_factory(factory, name);
  }
  return ObjectRef<GstElementFactory>(gst_element_factory_find(name.c_str()));
}

bool is_lending(GstElementFactory* factory) {
  return std::string_view(GST_OBJECT_NAME(factory)).ends_with(kLendingSuffix);
}

DecoderLoan::~DecoderLoan() {
  if (decoder_ && session_of(decoder_.get()).is_kept &&
      GST_STATE(decoder_.get()) == GST_STATE_NULL && GST_OBJECT_PARENT(decoder_.get()) == nullptr) {
    spares_->keep(need_.kind, need_.bytes, std::move(decoder_));
  }
}

void DecoderLoan::prepare(GstElementFactory* factory, const GstCaps* input, const char* output) {
  // A session keeps its format, its greatest size, and the memory that it puts out.
  const GstStructure* fields = gst_caps_get_structure(input, 0);
  Need need{std::format("{} to {}", GST_OBJECT_NAME(factory), output)};
  for (const char* name : {"width", "height", "chroma-format", "bit-depth-luma"}) {
    const GValue* value = gst_structure_get_value(fields, name);
    const OwnedString text(value != nullptr ? gst_value_serialize(value) : nullptr);
    need.kind += std::format(", {}", text ? text.get() : "");
  }
  const int width = number_in(input, "width", 0);
  const int height = number_in(input, "height", 0);
  constexpr std::size_t kUsualBytesForPixel = 20;
  constexpr std::size_t kLeastBytes = std::size_t{8} << 20U;
  need.bytes = kLeastBytes + kUsualBytesForPixel * width * height;
  next_to_construct() = spares_->take(need.kind);
  const std::scoped_lock lock(mutex_);
  needs_[std::this_thread::get_id()] = std::move(need);
}

bool DecoderLoan::note_added(GstElement* decoder) {
  if (!is_lending(gst_element_get_factory(decoder))) {
    return false;
  }
  const std::scoped_lock lock(mutex_);
  need_ = needs_[std::this_thread::get_id()];
  decoder_ = share_object(decoder);
  return session_of(decoder).is_kept;
}

}  // namespace cudavision
