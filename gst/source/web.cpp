#include "source/web.h"

#include <gst/app/app.h>

#include <format>

#include "readers/regex.h"

namespace cudavision {
namespace {

constexpr std::string_view kPlaylistStart = "#EXTM3U";
constexpr std::size_t kMostPlaylistBytes = std::size_t{16} << 20;

struct Response {
  std::optional<Loss> loss;
  std::string uri;   // after redirects
  std::string body;  // its start, or all of a playlist
  bool has_length = false;
  bool replaces_itself = false;
};

bool is_enough(const std::string& body) {
  return body.size() >=
         (body.starts_with(kPlaylistStart) ? kMostPlaylistBytes : kPlaylistStart.size());
}

void read_headers(const GstStructure* fields, Response& response) {
  const OwnedString headers(
      gst_value_serialize(gst_structure_get_value(fields, "response-headers")));
  response.replaces_itself = !Regex("(?i)x-mixed-replace").find(headers.get()).empty();
}

Response request(const Address& address, const SourceSettings& settings,
                 const std::stop_token& stop) {
  Trust trust(address, settings);
  const OwnPipeline pipeline = new_own_pipeline();
  GstElement* source = add_http_source(pipeline.get(), address, trust, false);
  GstElement* sink = add_part(pipeline.get(), "appsink",
                              {{"sync", "false"}, {"async", "false"}, {"max-buffers", "16"}});
  link_in_order({source, sink});
  gst_element_set_state(pipeline.get(), GST_STATE_PLAYING);
  const ObjectRef<GstBus> bus(gst_element_get_bus(pipeline.get()));
  const Seconds patience(std::max(settings.timeout, kLeastSecondsToConnect));
  const auto deadline = std::chrono::steady_clock::now() + patience;
  Response response;
  for (bool is_over = false; !is_over;) {
    const MiniRef<GstSample> piece(
        gst_app_sink_try_pull_sample(GST_APP_SINK(sink), GST_SECOND / 50));
    if (GstBuffer* buffer = piece ? gst_sample_get_buffer(piece.get()) : nullptr) {
      const std::size_t start = response.body.size();
      response.body.resize(start + gst_buffer_get_size(buffer));
      gst_buffer_extract(buffer, 0, response.body.data() + start, response.body.size() - start);
    }
    is_over = is_enough(response.body) || gst_app_sink_is_eos(GST_APP_SINK(sink));
    while (const MiniRef<GstMessage> message{gst_bus_pop(bus.get())}) {
      if (gst_message_has_name(message.get(), "http-headers")) {
        read_headers(gst_message_get_structure(message.get()), response);
      } else if (GST_MESSAGE_TYPE(message.get()) == GST_MESSAGE_ERROR &&
                 !is_enough(response.body)) {
        return {explain_http(Failure(message.get(), address), address, trust)};
      }
    }
    if (!is_over && (stop.stop_requested() || std::chrono::steady_clock::now() > deadline)) {
      return {Loss{std::format("sent no video for {} s.", patience.count())}};
    }
  }
  gint64 length = -1;
  response.has_length =
      gst_element_query_duration(source, GST_FORMAT_BYTES, &length) && length >= 0;
  const MiniRef<GstQuery> query(gst_query_new_uri());
  gchar* redirection = nullptr;
  if (gst_element_query(source, query.get())) {
    gst_query_parse_uri_redirection(query.get(), &redirection);
  }
  response.uri = redirection != nullptr ? OwnedString(redirection).get() : address.uri;
  return response;
}

}  // namespace

Answer ask_server(const Address& address, const SourceSettings& settings,
                  const std::stop_token& stop) {
  Response response = request(address, settings, stop);
  // A playlist of playlists does not say whether they end.
  const auto variant = Regex(R"(#EXT-X-STREAM-INF.*\s+(?:#.*\s+)*(\S+))").find(response.body);
  if (!variant.empty()) {
    const OwnedString uri(g_uri_resolve_relative(response.uri.c_str(), variant[1].c_str(),
                                                 G_URI_FLAGS_ENCODED, nullptr));
    if (!uri || !std::string_view(uri.get()).starts_with("http")) {
      return {.loss = {"has a playlist that leads to no HTTP address."}};
    }
    response = request(Address(uri.get()), settings, stop);
  }
  using enum Answer::Kind;
  if (response.loss) {
    return {kNone, *response.loss};
  }
  if (response.body.starts_with(kPlaylistStart)) {
    const bool ends = !Regex("#EXT-X-(ENDLIST|PLAYLIST-TYPE:VOD)").find(response.body).empty();
    return {ends ? kFile : kLive, {}, std::move(response.body)};
  }
  if (response.replaces_itself) {
    return {kLive};
  }
  // Not every server names the type of its MJPEG, which starts with a boundary.
  return {response.has_length                              ? kFile
          : Regex(R"(^\s*--)").find(response.body).empty() ? kOpenEnded
                                                           : kLive};
}

GstElement* add_http_source(GstElement* pipeline, const Address& address, Trust& trust,
                            bool is_playlist) {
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

Loss explain_http(const Failure& failure, const Address& address, const Trust& trust) {
  constexpr guint kForbidden = 403;
  if (failure.status == kForbidden && address.user.empty()) {
    return {"refused access (403). Check the login or the token in its address.",
            Loss::Kind::kLogin};
  }
  if (failure.is(GST_RESOURCE_ERROR_NOT_AUTHORIZED)) {
    return refused_login(address);
  }
  return trust.refusal().value_or(
      Loss{failure.is(GST_RESOURCE_ERROR_NOT_FOUND) && failure.status >= 400
               ? "has no stream at this path."
           : failure.status >= 300 ? std::format("refused the request (HTTP {}).", failure.status)
                                   : kUnreachable});
}

}  // namespace cudavision
