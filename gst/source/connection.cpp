#include "source/connection.h"

#include <format>
#include <stdexcept>

#include "source/parts.h"

namespace cudavision {
namespace {

using namespace std::chrono_literals;

// Beyond these, the decoder is too slow.
constexpr guint kMostEncodedFrames = 30;
constexpr GstClockTime kLongestWait = GST_SECOND / 2;
// A server may take a second or more over its handshake.
constexpr double kLeastSecondsToConnect = 5;
// Cameras send a key frame far more often.
constexpr auto kLongestTimeToDecode = 60s;

void link_when_added(GstElement* from, GstElement* to) {
  on_signal<GstPad*>(from, "pad-added", [to](GstPad* pad) {
    gst_pad_link_full(pad, pad_of(to, "sink").get(), GST_PAD_LINK_CHECK_NOTHING);
  });
}

}  // namespace

void Connection::stop_and_unref(GstElement* pipeline) {
  gst_element_set_state(pipeline, GST_STATE_NULL);
  gst_object_unref(pipeline);
}

Connection::Connection(const InputPlan& plan, Approach approach, Receiver receiver)
    : plan_(plan),
      receiver_(std::move(receiver)),
      pipeline_(GST_ELEMENT(gst_object_ref_sink(gst_pipeline_new("camera")))) {
  if (plan.cuda_context) {
    gst_element_set_context(pipeline_.get(), plan.cuda_context.get());
  }
  add_decoding(approach.uses_hardware ? plan.decoding : Decoding{});
  plan.address.kind == Address::Kind::kRtsp ? add_rtsp(approach.uses_udp) : add_webcam();
}

void Connection::add_rtsp(bool uses_udp) {
  // Our own clock tells silence, so rtspsrc's are off.
  GstElement* source = add_part(pipeline_.get(), "rtspsrc",
                                {{"protocols", uses_udp ? "udp" : "tcp"},
                                 {"latency", std::to_string(plan_.settings.latency)},
                                 {"timeout", "0"},
                                 {"tcp-timeout", "0"},
                                 {"udp-reconnect", "false"}});
  const Address& address = plan_.address;
  if (address.uri.ends_with("://") || address.uri.find(":///") != std::string::npos ||
      !gst_uri_handler_set_uri(GST_URI_HANDLER(source), address.uri.c_str(), nullptr)) {
    throw std::invalid_argument(std::format(
        "{} is no RTSP address. Write it as rtsp://user:password@host:554/path.", address.shown));
  }
  if (!address.user.empty()) {
    g_object_set(source, "user-id", address.user.c_str(), "user-pw", address.password.c_str(),
                 nullptr);
  }
  on_signal<guint, GstCaps*>(source, "select-stream", [this](guint, GstCaps* caps) -> gboolean {
    has_description_ = true;
    const char* media = gst_structure_get_string(gst_caps_get_structure(caps, 0), "media");
    return g_strcmp0(media, "video") == 0 && !has_video_.exchange(true);
  });
  GstElement* parser = add_part(pipeline_.get(), "parsebin");
  link_when_added(source, parser);
  link_when_added(parser, queue_);
}

void Connection::add_webcam() {
  GstElement* source =
      gst_element_make_from_uri(GST_URI_SRC, plan_.address.uri.c_str(), nullptr, nullptr);
  source != nullptr ? static_cast<void>(gst_bin_add(GST_BIN(pipeline_.get()), source))
                    : static_cast<void>(source = add_part(pipeline_.get(), "v4l2src"));
  const std::string& wanted = plan_.settings.webcam_caps;
  // USB has no room for large raw frames at a full rate, so MJPEG comes first.
  const MiniRef<GstCaps> caps(
      gst_caps_from_string(wanted.empty() ? "image/jpeg; video/x-raw" : wanted.c_str()));
  if (!caps) {
    throw std::invalid_argument(std::format(
        "webcam-caps is \"{}\", but must be caps such as image/jpeg,width=1280.", wanted));
  }
  GstElement* filter = add_part(pipeline_.get(), "capsfilter");
  g_object_set(filter, "caps", caps.get(), nullptr);
  link_in_order({source, filter, queue_});
}

void Connection::add_decoding(Decoding decoding) {
  queue_ = add_part(pipeline_.get(), "queue",
                    {{"max-size-buffers", "0"}, {"max-size-bytes", "0"}, {"max-size-time", "0"}});
  GstElement* decoder = add_part(pipeline_.get(), "decodebin");
  on_signal<GstElement*>(decoder, "element-added", [this](GstElement* part) {
    if (is_decoder(part)) {
      decoder_name_ = GST_OBJECT_NAME(gst_element_get_factory(part));
    }
  });
  decoding.steer(decoder, plan_.bin);
  GstElement* filter = add_part(pipeline_.get(), "capsfilter", {{"caps", decoding.raw_caps()}});
  GstElement* sink = add_part(pipeline_.get(), "fakesink", {{"async", "false"}});
  link_in_order({queue_, decoder});
  link_when_added(decoder, filter);
  link_in_order({filter, sink});
  add_probe(pad_of(queue_, "sink").get(), GST_PAD_PROBE_TYPE_BUFFER,
            [this](GstPadProbeInfo& info) { return admit(GST_PAD_PROBE_INFO_BUFFER(&info)); });
  // An appsink would keep a reference, and a frame that is not ours alone cannot be restamped.
  add_probe(pad_of(sink, "sink").get(),
            GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
            [this](GstPadProbeInfo& info) { return deliver(info); });
}

// Once an encoded frame is dropped, those that build on it are of no use either.
GstPadProbeReturn Connection::admit(GstBuffer* encoded) {
  latest_data_ = Clock::now();
  has_data_ = true;
  guint frames = 0;
  GstClockTime time = 0;
  g_object_get(queue_, "current-level-buffers", &frames, "current-level-time", &time, nullptr);
  const bool is_full = frames >= kMostEncodedFrames || (frames > 2 && time > kLongestWait);
  needs_key_frame_ =
      is_full || (needs_key_frame_ && GST_BUFFER_FLAG_IS_SET(encoded, GST_BUFFER_FLAG_DELTA_UNIT));
  has_had_key_frame_ = has_had_key_frame_ || !needs_key_frame_;
  if (needs_key_frame_ && has_had_key_frame_) {
    plan_.stats->count_drop();
  }
  return needs_key_frame_ ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
}

GstPadProbeReturn Connection::deliver(GstPadProbeInfo& info) {
  if ((info.type & GST_PAD_PROBE_TYPE_BUFFER) == 0) {
    if (GstCaps* caps = new_caps_in(info)) {
      receiver_.caps(caps, decoder_name_);
    }
    return GST_PAD_PROBE_OK;
  }
  latest_frame_ = Clock::now();
  MiniRef<GstBuffer> frame(gst_buffer_make_writable(GST_PAD_PROBE_INFO_BUFFER(&info)));
  const GstClockTime now = gst_element_get_current_running_time(pipeline_.get());
  const GstClockTime pts = GST_BUFFER_PTS(frame.get());
  receiver_.frame(std::move(frame), GST_CLOCK_TIME_IS_VALID(now) && GST_CLOCK_TIME_IS_VALID(pts)
                                        ? GST_CLOCK_DIFF(pts, now)
                                        : 0);
  return GST_PAD_PROBE_HANDLED;
}

Loss Connection::run(const std::stop_token& stop) {
  const ObjectRef<GstBus> bus(gst_element_get_bus(pipeline_.get()));
  const std::stop_callback wake(stop, [&] {
    gst_bus_post(bus.get(), gst_message_new_application(nullptr, gst_structure_new_empty("stop")));
  });
  gst_element_set_state(pipeline_.get(), GST_STATE_PLAYING);
  while (!stop.stop_requested()) {
    const MiniRef<GstMessage> message(gst_bus_timed_pop(bus.get(), GST_SECOND / 10));
    const GstMessageType type = message ? GST_MESSAGE_TYPE(message.get()) : GST_MESSAGE_UNKNOWN;
    if (type == GST_MESSAGE_ERROR) {
      return loss_from(message.get());
    }
    if (type == GST_MESSAGE_EOS) {
      return {"ended its stream."};
    }
    if (const std::optional<Loss> loss = silence()) {
      return *loss;
    }
  }
  return {};
}

std::optional<Loss> Connection::silence() const {
  const std::chrono::duration<double> timeout(
      std::max(plan_.settings.timeout, has_data_ ? 0 : kLeastSecondsToConnect));
  if (Clock::now() - latest_data_.load() > timeout) {
    return Loss{std::format("sent no video for {} s.", timeout.count()),
                has_video_ && !has_data_ ? Loss::Kind::kTransport : Loss::Kind::kOther};
  }
  if (Clock::now() - latest_frame_.load() > timeout + kLongestTimeToDecode) {
    return Loss{"sends video of which no frame can be decoded.", Loss::Kind::kDecoder};
  }
  return std::nullopt;
}

Loss Connection::loss_from(GstMessage* error) const {
  const auto* cause = static_cast<const GError*>(
      g_value_get_boxed(gst_structure_get_value(gst_message_get_structure(error), "gerror")));
  const auto is = [&](GstResourceError code) {
    return g_error_matches(cause, GST_RESOURCE_ERROR, code) != 0;
  };
  const std::string text = plan_.address.without_secrets(text_of(error));
  if (has_data_ && cause->domain != GST_RESOURCE_ERROR) {
    return {std::format("sends video that cannot be decoded ({}).", text), Loss::Kind::kDecoder};
  }
  if (plan_.address.kind == Address::Kind::kWebcam) {
    return {std::format("is unplugged, in use, or lacks the format asked for ({}).", text)};
  }
  // rtspsrc gives NOT_FOUND for its lack of a way to log in, too.
  if (is(GST_RESOURCE_ERROR_NOT_AUTHORIZED) || text.find("authentication") != std::string::npos) {
    return {plan_.address.user.empty()
                ? "wants a user and a password. Write them as rtsp://user:password@host/path."
                : "refused the user or the password.",
            Loss::Kind::kLogin};
  }
  if (has_description_ && !has_video_) {
    return {"has no video at this path."};
  }
  if (!has_description_) {
    return {is(GST_RESOURCE_ERROR_NOT_FOUND) ? "has no stream at this path."
            : is(GST_RESOURCE_ERROR_OPEN_READ_WRITE)
                ? "cannot be reached. Check its address and port, and that it is on."
                : std::format("refused the request ({}). Check the path.", text)};
  }
  return {std::format("failed ({}).", text),
          has_data_ ? Loss::Kind::kOther : Loss::Kind::kTransport};
}

}  // namespace cudavision
