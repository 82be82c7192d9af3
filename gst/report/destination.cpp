#include "report/destination.h"

#include <format>

#include "readers/address.h"
#include "readers/regex.h"
#include "readers/user_file.h"
#include "report/courier.h"
#include "report/line_file.h"

namespace cudavision {
namespace {

constexpr std::size_t kMostPasswordBytes = 16 << 10;
constexpr std::size_t kMostCertificateBytes = 16 << 20;

std::string read_password(const UserFile& file) {
  std::string password = Regex(R"([ \t\r\n]+\z)").replace(file.read_text(kMostPasswordBytes), "");
  if (password.empty() || password.find_first_of("\r\n") != std::string::npos) {
    throw file.error("must hold the password alone, on one line.");
  }
  return password;
}

[[maybe_unused]] Receiver receiver_for(const DestinationSettings& settings, bool uses_tls) {
  Receiver receiver{Address(settings.location), uses_tls, settings.tls_ca_file};
  // Or a part of the password would be looked up as the host.
  if (const Address& address = receiver.address;
      address.uri != address.bare_uri && address.bare_uri.find('@') != std::string::npos) {
    throw std::invalid_argument(
        "It is unclear where the login in location ends. Write every other @ as %40.");
  }
  if (!settings.password_file.empty()) {
    receiver.address.password = read_password({"password-file", settings.password_file});
  }
  if (const UserFile file{"tls-ca-file", settings.tls_ca_file}; !file.path.empty()) {
    if (!uses_tls) {
      throw std::invalid_argument(
          "tls-ca-file is set, but location has no TLS. Start it with mqtts:// or https://.");
    }
    if (file.read(kMostCertificateBytes).find("CERTIFICATE-----") == std::string::npos) {
      throw file.error(
          "has no certificate in PEM form. `openssl x509 -in FILE -out ca.pem` converts one.");
    }
  }
  return receiver;
}

[[maybe_unused]] std::invalid_argument not_built(const char* protocol, const char* library) {
  return std::invalid_argument(std::format(
      "This build of cudareport cannot send over {}. Install {} with its headers, and build again.",
      protocol, library));
}

std::unique_ptr<Link> link_for(const std::string& scheme,
                               [[maybe_unused]] const DestinationSettings& settings) {
  if (scheme == "mqtt://" || scheme == "mqtts://") {
#ifdef HAVE_MQTT
    return link_to_broker(receiver_for(settings, scheme == "mqtts://"));
#else
    throw not_built("MQTT", "libmosquitto");
#endif
  }
  if (scheme == "http://" || scheme == "https://") {
#ifdef HAVE_HTTP
    return link_to_webhook(receiver_for(settings, scheme == "https://"), settings.post_lines);
#else
    throw not_built("HTTP", "libcurl");
#endif
  }
  throw std::invalid_argument(std::format(
      "location starts with {}, but must be a path or start with mqtt://, mqtts://, http:// or "
      "https://.",
      scheme));
}

}  // namespace

std::unique_ptr<Destination> open_destination(GstElement* element,
                                              const DestinationSettings& settings) {
  // A mistyped address is not taken for a path either, which messages would quote in full.
  const std::vector<std::string> start =
      Regex(R"((?i)^\s*([a-z][a-z0-9+.-]*://|(?:mqtt|http)s?(?::/?|//)))").find(settings.location);
  if (start.empty()) {
    return std::make_unique<LineFile>(element, settings.location);
  }
  const OwnedString scheme(g_ascii_strdown(start[1].c_str(), -1));
  return std::make_unique<Courier>(element, link_for(scheme.get(), settings), settings.queue_bytes);
}

}  // namespace cudavision
