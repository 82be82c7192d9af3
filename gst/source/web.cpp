#include "source/web.h"

#include <gst/app/app.h>

#include <format>

#include "readers/regex.h"

namespace cudavision {
namespace {

constexpr std::string_view kPlaylistStart = "#EXTM3U";
constexpr std::size_t kMostPlaylistBytes = std::size_t{16} << 20;
constexpr std::string_view kJpegStart = "\xFF\xD8\xFF";
constexpr std::size_t kMostHeadingBytes = 1024;

bool is_enough(const std::string& body) {
  return body.starts_with(kPlaylistStart)
             ? body.size() >= kMostPlaylistBytes
             : body.size() >= kMostHeadingBytes || body.find(kJpegStart) != std::string::npos;
}

// multipartdemux wants a boundary first, which an ESP32 leaves out, and the type spelt just so.
bool is_odd_mjpeg(const std::string& body) {
  const Regex regular(R"((?i)\A\s*--[^\xFF]*\ncontent-type: image/jpeg)");
  return body.find(kJpegStart) < kMostHeadingBytes && regular.find(body).empty();
}

// The values of the response's headers, one a line. A repeated header is an array.
std::string headers_in(GstMessage* message) {
  const GstStructure* headers = gst_value_get_structure(
      gst_structure_get_value(gst_message_get_structure(message), "response-headers"));
  std::string lines;
  for (int field = 0; field < gst_structure_n_fields(headers); ++field) {
    const GValue* value =
        gst_structure_get_value(headers, gst_structure_nth_field_name(headers, field));
    const bool is_repeated = GST_VALUE_HOLDS_ARRAY(value);
    for (guint index = 0; index < (is_repeated ? gst_value_array_get_size(value) : 1); ++index) {
      lines += g_value_get_string(is_repeated ? gst_value_array_get_value(value, index) : value);
      lines += '\n';
    }
  }
  return lines;
}

}  // namespace

Response::Response(const Address& address, const SourceSettings& settings,
                   const std::stop_token& stop)
    : trust_(address, settings),
      pipeline_(new_own_pipeline()),
      source_(add_http_source(pipeline_.get(), address, trust_, false)),
      sink_(add_part(pipeline_.get(), "appsink",
                     {{"sync", "false"}, {"async", "false"}, {"max-buffers", "16"}})) {
  link_in_order({source_, sink_});
  gst_element_set_state(pipeline_.get(), GST_STATE_PLAYING);
  const ObjectRef<GstBus> bus(gst_element_get_bus(pipeline_.get()));
  const Seconds patience(std::max(settings.timeout, kLeastSecondsToConnect));
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (bool is_over = false; !is_over && !loss;) {
    is_over = !read() || is_enough(body);
    while (const MiniRef<GstMessage> message{gst_bus_pop(bus.get())}) {
      if (gst_message_has_name(message.get(), "http-headers")) {
        headers_ = headers_in(message.get());
      } else if (GST_MESSAGE_TYPE(message.get()) == GST_MESSAGE_ERROR && !loss &&
                 !is_enough(body)) {
        loss = explain_http(Failure(message.get(), address), address, trust_, headers_);
      }
    }
    if (!is_over && !loss &&
        (stop.stop_requested() || std::chrono::steady_clock::now() > deadline)) {
      // A camera may open its stream long before it has a picture.
      is_over = is_multipart();
      if (!is_over) {
        loss = {std::format("sent no video for {} s.", patience.count())};
      }
    }
  }
}

bool Response::read() {
  const MiniRef<GstSample> piece(
      gst_app_sink_try_pull_sample(GST_APP_SINK(sink_), GST_SECOND / 20));
  if (!piece) {
    return !gst_app_sink_is_eos(GST_APP_SINK(sink_));
  }
  append(body, gst_sample_get_buffer(piece.get()));
  return true;
}

GstElement* Response::add_source(GstElement* pipeline) {
  GstElement* source = add_part(pipeline, "appsrc");
  on_signal<guint>(source, "need-data", [this, source](guint) {
    while (body.empty() && !GST_PAD_IS_FLUSHING(GST_BASE_SRC_PAD(source)) && read()) {
    }
    body.empty() ? gst_app_src_end_of_stream(GST_APP_SRC(source))
                 : gst_app_src_push_buffer(GST_APP_SRC(source),
                                           gst_buffer_new_memdup(body.data(), body.size()));
    body.clear();
  });
  return source;
}

bool Response::has_length() const {
  // Some cameras claim a length that they will not reach soon.
  constexpr gint64 kLeastMadeUpLength = 999'999'999;
  gint64 length = -1;
  return gst_element_query_duration(source_, GST_FORMAT_BYTES, &length) && length >= 0 &&
         (length < kLeastMadeUpLength || !is_multipart());
}

// Not every server names the type of its MJPEG, which starts with a boundary.
bool Response::is_multipart() const {
  return !Regex("(?i)multipart/x-mixed-replace").find(headers_).empty() ||
         !Regex(R"(\A\s*--)").find(body).empty();
}

std::optional<std::string> Response::new_uri() const {
  const MiniRef<GstQuery> query(gst_query_new_uri());
  gchar* uri = nullptr;
  if (gst_element_query(source_, query.get())) {
    gst_query_parse_uri_redirection(query.get(), &uri);
  }
  return uri != nullptr ? std::optional<std::string>(OwnedString(uri).get()) : std::nullopt;
}

Answer ask_server(const Address& address, const SourceSettings& settings,
                  const std::stop_token& stop) {
  using enum Answer::Kind;
  auto response = std::make_shared<Response>(address, settings, stop);
  // A playlist of playlists does not say whether they end.
  const auto variant = Regex(R"(#EXT-X-STREAM-INF.*\s+(?:#.*\s+)*(\S+))").find(response->body);
  if (!variant.empty()) {
    const OwnedString uri(g_uri_resolve_relative(response->new_uri().value_or(address.uri).c_str(),
                                                 variant[1].c_str(), G_URI_FLAGS_ENCODED, nullptr));
    if (!uri || Regex("^https?://").find(uri.get()).empty()) {
      return {kNone, {"has a playlist that leads to no HTTP address."}};
    }
    response = std::make_shared<Response>(Address(uri.get()), settings, stop);
  }
  if (const std::optional<Loss> loss = response->loss) {
    return {kNone, *loss};
  }
  const std::string& body = response->body;
  if (body.starts_with(kPlaylistStart)) {
    const Regex end("#EXT-X-(ENDLIST|PLAYLIST-TYPE:VOD)");
    return {end.find(body).empty() ? kLive : kFile, {}, body};
  }
  if (response->has_length()) {
    return {kFile};
  }
  const bool is_live = response->is_multipart();
  return {is_live ? kLive : kOpenEnded, {}, "", response, is_live && is_odd_mjpeg(body)};
}

GstElement* add_http_source(GstElement* pipeline, const Address& address, Trust& trust,
                            bool is_playlist) {
  need_plugin(address, "souphttpsrc", "gst-plugins-good");
  // Our own clock tells silence, and our own loop tries again.
  GstElement* source = add_part(pipeline, "souphttpsrc", {{"timeout", "0"}, {"retries", "0"}});
  // GStreamer's debug log shows the location.
  g_object_set(source, "location", (is_playlist ? address.uri : address.bare_uri).c_str(), nullptr);
  if (!is_playlist && !address.user.empty()) {
    g_object_set(source, "user-id", address.user.c_str(), "user-pw", address.password.c_str(),
                 nullptr);
  }
  on_signal<GTlsCertificate*, GTlsCertificateFlags>(
      source, "accept-certificate",
      [&trust](GTlsCertificate* peer, GTlsCertificateFlags) { return trust.accepts(peer); });
  return source;
}

Loss explain_http(const Failure& failure, const Address& address, const Trust& trust,
                  const std::string& headers) {
  constexpr guint kForbidden = 403;
  if (failure.status == kForbidden && address.user.empty()) {
    return {"refused access (403). Check the login or the token in its address.",
            Loss::Kind::kLogin};
  }
  if (failure.is(GST_RESOURCE_ERROR_NOT_AUTHORIZED)) {
    return refused_login(address, headers);
  }
  return trust.refusal().value_or(
      Loss{failure.is(GST_RESOURCE_ERROR_NOT_FOUND) && failure.status >= 400
               ? "has no stream at this path."
           : failure.status >= 300 ? std::format("refused the request (HTTP {}).", failure.status)
                                   : kUnreachable});
}

}  // namespace cudavision
