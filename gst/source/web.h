// Requests to an HTTP server, which alone can tell whether an address is a camera or a file.
#pragma once

#include "source/protocol.h"
#include "source/trust.h"

namespace cudavision {

struct Answer {
  enum class Kind : std::uint8_t {
    kNone,
    kLive,       // MJPEG, or a playlist that goes on
    kFile,       // of a known length, or a playlist with an end
    kOpenEnded,  // a download of unknown length, or a live stream in a file's format
  };

  Kind kind = Kind::kNone;
  Loss loss;             // why there is none
  std::string playlist;  // of HLS, the one with the segments
};

// Waits for at most the settings' timeout for each request.
Answer ask_server(const Address& address, const SourceSettings& settings,
                  const std::stop_token& stop);

// `trust` must outlive its streaming. A playlist passes the login on to its segments.
GstElement* add_http_source(GstElement* pipeline, const Address& address, Trust& trust,
                            bool is_playlist);

// For a failure before any data.
Loss explain_http(const Failure& failure, const Address& address, const Trust& trust);

}  // namespace cudavision
