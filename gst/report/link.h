// One protocol's way to hand lines to a receiver on the network. A Courier does the rest.
#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <stop_token>
#include <string>

#include "readers/address.h"
#include "readers/glib_handles.h"

namespace cudavision {

struct Receiver {
  Address address;
  bool uses_tls;
  std::string tls_ca_file;  // if empty, the system's authorities are trusted
};

// What became of the lines of one attempt. Those that it does not count are offered again.
struct Receipt {
  std::size_t delivered = 0;  // from the first on
  std::string problem;        // completes "The broker mqtt://host/topic ...", and holds no secret
  bool refuses_next = false;  // the line after those, and for good
  std::chrono::seconds least_pause{};
};

class Link : NoCopy {
 public:
  virtual ~Link() = default;

  // Such as "broker mqtt://host/topic", with no secret.
  [[nodiscard]] virtual std::string name() const = 0;
  // The lines have no line breaks. Without any, it is called at the start and then about once a
  // second, to look after the connection. It returns soon after a stop is requested.
  virtual Receipt deliver(std::span<const std::string> lines, const std::stop_token& stop) = 0;
};

// These throw if the address is of no use.
std::unique_ptr<Link> link_to_broker(Receiver receiver);
std::unique_ptr<Link> link_to_webhook(const Receiver& receiver, int most_lines);

inline constexpr std::chrono::seconds kPauseAfterRefusedLogin{5};
inline constexpr const char* kCertificateRemedy =
    "Give the certificate of its authority as tls-ca-file, and use a host name that its own lists.";

}  // namespace cudavision
