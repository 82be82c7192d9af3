// Requests to an HTTP server, which alone can tell whether an address is a camera or a file.
#pragma once

#include "source/protocol.h"
#include "source/trust.h"

namespace cudavision {

// A request and the start of its response, which stays open.
class Response {
 public:
  // Waits for enough of the body to tell what it is, or for all of a playlist.
  Response(const Address& address, const SourceSettings& settings, const std::stop_token& stop);

  // A source that gives the whole body, and that must not outlive this.
  GstElement* add_source(GstElement* pipeline);

  [[nodiscard]] bool has_length() const;
  [[nodiscard]] bool is_multipart() const;
  // After redirects.
  [[nodiscard]] std::optional<std::string> new_uri() const;

  std::optional<Loss> loss;
  std::string body;

 private:
  // Adds the next piece to `body`, if one comes soon. Returns false at the end.
  bool read();

  std::string headers_;
  Trust trust_;
  OwnPipeline pipeline_;
  GstElement* source_;
  GstElement* sink_;
};

struct Answer {
  enum class Kind : std::uint8_t {
    kNone,
    kLive,       // MJPEG, or a playlist that goes on
    kFile,       // of a known length, or a playlist with an end
    kOpenEnded,  // a download of unknown length, or a live stream in a file's format
  };

  Kind kind = Kind::kNone;
  Loss loss;                           // why there is none
  std::string playlist;                // of HLS, the one with the segments
  std::shared_ptr<Response> response;  // of what is no playlist
  bool is_odd_mjpeg = false;           // which multipartdemux cannot read
};

// Waits for at most the settings' timeout for each request.
Answer ask_server(const Address& address, const SourceSettings& settings,
                  const std::stop_token& stop);

// `trust` must outlive its streaming. A playlist passes the login on to its segments.
GstElement* add_http_source(GstElement* pipeline, const Address& address, Trust& trust,
                            bool is_playlist);

// For a failure before any data.
Loss explain_http(const Failure& failure, const Address& address, const Trust& trust,
                  const std::string& headers = "");

}  // namespace cudavision
