// The part of a Connection that differs by the kind of camera: the elements that receive its
// video, and the words for what goes wrong with them.
#pragma once

#include <optional>
#include <stop_token>

#include "source/input.h"
#include "source/parts.h"

namespace cudavision {

// A server may take a second or more over its handshake.
constexpr double kLeastSecondsToConnect = 5;

class Response;

// What can be tried in another way, and what an HTTP server has said.
struct Approach {
  bool uses_udp = false;
  bool uses_hardware = true;
  bool is_playlist = false;
  bool is_odd_mjpeg = false;
  std::shared_ptr<Response> response;  // to read on from
};

struct Loss {
  enum class Kind : std::uint8_t { kOther, kLogin, kTransport, kDecoder };

  std::string reason;  // completes "The camera rtsp://... "
  Kind kind = Kind::kOther;
};

// An element's error message.
struct Failure {
  Failure(GstMessage* error, const Address& address);

  [[nodiscard]] bool is(GstResourceError resource_code) const {
    return domain == GST_RESOURCE_ERROR && code == resource_code;
  }

  GQuark domain;
  int code;
  guint status = 0;  // of an RTSP or HTTP response
  std::string text;  // without secrets
};

// `challenges` has the response's WWW-Authenticate headers, one a line.
Loss refused_login(const Address& address, const std::string& challenges);

constexpr const char* kUnreachable =
    "cannot be reached. Check its address and port, and that it is on.";

// Throws if the element is not installed.
void need_plugin(const Address& address, const char* element, const char* package);

// It outlives the streaming of the parts that it adds.
class Protocol {
 public:
  struct Place {
    const InputPlan& plan;
    Approach approach;
    Decoding decoding;
    GstElement* pipeline;
    GstElement* next;  // takes the encoded frames
  };

  virtual ~Protocol() = default;

  // Between READY and PLAYING.
  virtual void prepare() {}
  // Several times a second.
  virtual void keep_alive() {}
  // Whether a server has agreed to send video, which another transport might then bring.
  [[nodiscard]] virtual bool has_session() const { return false; }
  // If it has tracks, and none of them will do.
  [[nodiscard]] virtual std::optional<Loss> lack_of_video() const { return std::nullopt; }
  [[nodiscard]] virtual Loss explain(const Failure& failure, bool has_data,
                                     const std::stop_token& stop) = 0;
};

std::unique_ptr<Protocol> add_rtsp(const Protocol::Place& place);
std::unique_ptr<Protocol> add_webcam(const Protocol::Place& place);
// HTTP, HLS, RTMP and SRT, which all carry a container.
std::unique_ptr<Protocol> add_stream(const Protocol::Place& place);

// A pipeline beside the application's, which stops when it goes.
void stop_and_unref(GstElement* pipeline);
using OwnPipeline = std::unique_ptr<GstElement, Releaser<stop_and_unref>>;
OwnPipeline new_own_pipeline();

// For a pad that `from` is yet to add.
void link_when_added(GstElement* from, GstElement* to);

}  // namespace cudavision
