// An RTSP camera, and what rtspsrc needs to be kind to one.
#include <gst/rtsp/rtsp.h>  // for its types alone, as the library is not linked

#include <array>
#include <format>
#include <stdexcept>

#include "readers/regex.h"
#include "source/h264.h"
#include "source/tracks.h"
#include "source/trust.h"

namespace cudavision {
namespace {

// rtspsrc does not tell how long a session lasts. Cameras give from 10 to 60 s.
constexpr std::chrono::seconds kKeepAliveInterval{5};

// Before 1.26.7, it sends no keep-alive over TCP while video flows.
bool keeps_tcp_alive_itself(GstElement* rtspsrc) {
  return gst_plugin_feature_check_version(GST_PLUGIN_FEATURE(gst_element_get_factory(rtspsrc)), 1,
                                          26, 7);
}

// The head of the response to a request without a login, which rtspsrc keeps to itself.
std::string ask_for_challenges(const Address& address, Trust& trust, const std::stop_token& stop) {
  constexpr guint kSeconds = 5;
  const GioRef<GCancellable> cancel(g_cancellable_new());
  const std::stop_callback on_stop(stop, [&] { g_cancellable_cancel(cancel.get()); });
  const GioRef<GSocketClient> client(g_socket_client_new());
  g_socket_client_set_timeout(client.get(), kSeconds);
  g_socket_client_set_tls(client.get(), uses_tls(address));
  on_signal<GSocketClientEvent, GSocketConnectable*, GIOStream*>(
      client.get(), "event", [&](GSocketClientEvent event, GSocketConnectable*, GIOStream* tls) {
        if (event == G_SOCKET_CLIENT_TLS_HANDSHAKING) {
          on_signal<GTlsCertificate*, GTlsCertificateFlags>(
              tls, "accept-certificate",
              [&](GTlsCertificate* peer, GTlsCertificateFlags) { return trust.accepts(peer); });
        }
      });
  const GioRef<GSocketConnection> connection(g_socket_client_connect_to_uri(
      client.get(), address.bare_uri.c_str(), GST_RTSP_DEFAULT_PORT, cancel.get(), nullptr));
  const std::string request =
      std::format("DESCRIBE {} RTSP/1.0\r\nCSeq: 1\r\n\r\n", address.bare_uri);
  auto* stream = G_IO_STREAM(connection.get());
  if (!connection ||
      !g_output_stream_write_all(g_io_stream_get_output_stream(stream), request.data(),
                                 request.size(), nullptr, cancel.get(), nullptr)) {
    return "";
  }
  std::string head;
  for (std::array<char, 4096> piece{};
       head.size() < piece.size() && head.find("\r\n\r\n") == std::string::npos;) {
    const gssize size = g_input_stream_read(g_io_stream_get_input_stream(stream), piece.data(),
                                            piece.size(), cancel.get(), nullptr);
    if (size <= 0) {
      break;
    }
    head.append(piece.data(), size);
  }
  return head;
}

GstPadProbeReturn avoid_decoder_delay(GstPadProbeInfo& info) {
  std::string frame;
  append(frame, GST_PAD_PROBE_INFO_BUFFER(&info));
  if (ask_for_more_room(frame)) {
    const MiniRef<GstBuffer> original(GST_PAD_PROBE_INFO_BUFFER(&info));
    GstBuffer* changed = gst_buffer_new_memdup(frame.data(), frame.size());
    gst_buffer_copy_into(changed, original.get(), GST_BUFFER_COPY_METADATA, 0, -1);
    info.data = changed;
  }
  return GST_PAD_PROBE_OK;
}

// A depayloader knows from RTP's marker that a frame is complete. That of parsebin would pass on
// its pieces, and the parser would then hold the frame until the next one comes.
ObjectRef<GstPad> in_whole_frames(GstElement* pipeline, GstPad* rtp) {
  const MiniRef<GstCaps> caps = caps_at(rtp);
  const std::string name(text_in(caps.get(), "encoding-name"));
  const std::string codec = OwnedString(g_ascii_strdown(name.c_str(), -1)).get();
  const std::string factory = std::format("rtp{}depay", codec);
  if ((codec != "h264" && codec != "h265") || !is_installed(factory.c_str())) {
    return share_object(rtp);
  }
  GstElement* depayloader = add_part(pipeline, factory.c_str());
  GstElement* filter =
      add_part(pipeline, "capsfilter",
               {{"caps", std::format("video/x-{},stream-format=byte-stream,alignment=au", codec)}});
  link_in_order({depayloader, filter});
  if (codec == "h264") {
    add_probe(pad_of(filter, "src").get(), GST_PAD_PROBE_TYPE_BUFFER, avoid_decoder_delay);
  }
  gst_element_sync_state_with_parent(filter);
  gst_element_sync_state_with_parent(depayloader);
  gst_pad_link_full(rtp, pad_of(depayloader, "sink").get(), GST_PAD_LINK_CHECK_NOTHING);
  return pad_of(filter, "src");
}

class Rtsp : public Protocol {
 public:
  explicit Rtsp(const Place& place)
      : address_(place.plan.address),
        trust_(address_, place.plan.settings),
        offered_(place.decoding),
        parsed_(place.decoding),
        // Our own clock tells silence, so rtspsrc's are off.
        source_(add_part(place.pipeline, "rtspsrc",
                         {{"protocols", place.approach.uses_udp ? "udp" : "tcp"},
                          {"latency", std::to_string(place.plan.settings.latency)},
                          {"timeout", "0"},
                          {"tcp-timeout", "0"},
                          {"udp-reconnect", "false"}})),
        needs_keeping_alive_(!place.approach.uses_udp && !keeps_tcp_alive_itself(source_)) {
    const std::string& uri = address_.bare_uri;
    if (uri.ends_with("://") || uri.find(":///") != std::string::npos ||
        !gst_uri_handler_set_uri(GST_URI_HANDLER(source_), uri.c_str(), nullptr)) {
      throw std::invalid_argument(
          std::format("{} is no RTSP address. Write it as rtsp://user:password@host:554/path.",
                      address_.shown));
    }
    offer_login(true);
    on_signal<GstRTSPMessage*>(source_, "before-send", [this](GstRTSPMessage* request) -> gboolean {
      // rtspsrc repeats a refused request eight times, for as long as it has a login to try.
      const GstRTSPMethod method = request->type_data.request.method;
      offer_login(std::exchange(latest_method_, method) != method ||
                  method == GST_RTSP_GET_PARAMETER);
      is_playing_ = is_playing_ || method == GST_RTSP_PLAY;
      return TRUE;
    });
    on_signal<GTlsConnection*, GTlsCertificate*, GTlsCertificateFlags>(
        source_, "accept-certificate",
        [this](GTlsConnection*, GTlsCertificate* peer, GTlsCertificateFlags) {
          return trust_.accepts(peer);
        });
    on_signal<guint, GstCaps*>(source_, "select-stream", [this](guint, GstCaps* caps) -> gboolean {
      has_description_ = true;
      return !has_video_ && offered_.suits(caps) && !has_video_.exchange(true);
    });
    GstElement* parser = parsed_.add_parser(place.pipeline, place.next);
    on_signal<GstPad*>(source_, "pad-added", [pipeline = place.pipeline, parser](GstPad* pad) {
      if (const ObjectRef<GstPad> input = pad_of(parser, "sink"); !gst_pad_is_linked(input.get())) {
        gst_pad_link_full(in_whole_frames(pipeline, pad).get(), input.get(),
                          GST_PAD_LINK_CHECK_NOTHING);
      }
    });
  }

  void keep_alive() override {
    const auto now = std::chrono::steady_clock::now();
    if (!needs_keeping_alive_ || !is_playing_) {
      latest_sign_ = now;
    } else if (now - latest_sign_ > kKeepAliveInterval) {
      latest_sign_ = now;
      const std::array<const char*, 1> no_parameters{};
      const MiniRef<GstPromise> reply(gst_promise_new());
      gboolean is_sent = FALSE;
      g_signal_emit_by_name(source_, "get-parameters", no_parameters.data(), nullptr, reply.get(),
                            &is_sent);
      gst_promise_interrupt(reply.get());
    }
  }

  [[nodiscard]] bool has_session() const override { return has_video_; }

  [[nodiscard]] std::optional<Loss> lack_of_video() const override {
    return has_video_ ? parsed_.lack() : offered_.lack();
  }

  Loss explain(const Failure& failure, bool has_data, const std::stop_token& stop) override {
    if (const std::optional<Loss> refusal = trust_.refusal()) {
      return *refusal;
    }
    // Some cameras answer a wrong password with 403. rtspsrc has no code for its lack of a way to
    // log in, nor for the status of a SETUP.
    if (failure.is(GST_RESOURCE_ERROR_NOT_AUTHORIZED) || failure.status == GST_RTSP_STS_FORBIDDEN ||
        !Regex(R"(authentication|Error \(40[13]\))").find(failure.text).empty()) {
      return refused_login(address_,
                           address_.user.empty() ? "" : ask_for_challenges(address_, trust_, stop));
    }
    if (!has_description_) {
      return {failure.is(GST_RESOURCE_ERROR_NOT_FOUND) ? "has no stream at this path."
              : failure.is(GST_RESOURCE_ERROR_OPEN_READ_WRITE)
                  ? kUnreachable
                  : std::format("refused the request ({}). Check the path.", failure.text)};
    }
    return {std::format("failed ({}).", failure.text),
            has_data ? Loss::Kind::kOther : Loss::Kind::kTransport};
  }

 private:
  void offer_login(bool is_offered) const {
    if (!address_.user.empty()) {
      g_object_set(source_, "user-id", address_.user.c_str(), "user-pw",
                   is_offered ? address_.password.c_str() : nullptr, nullptr);
    }
  }

  const Address& address_;
  Trust trust_;
  Tracks offered_;
  Tracks parsed_;
  GstElement* source_;
  bool needs_keeping_alive_;
  std::chrono::steady_clock::time_point latest_sign_;
  GstRTSPMethod latest_method_ = GST_RTSP_INVALID;  // on rtspsrc's thread
  std::atomic<bool> has_description_ = false;
  std::atomic<bool> has_video_ = false;
  std::atomic<bool> is_playing_ = false;
};

}  // namespace

std::unique_ptr<Protocol> add_rtsp(const Protocol::Place& place) {
  return std::make_unique<Rtsp>(place);
}

}  // namespace cudavision
