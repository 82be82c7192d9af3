#include "source/trust.h"

#include <algorithm>
#include <format>

#include "common/errors.h"
#include "readers/regex.h"
#include "readers/user_file.h"

namespace cudavision {

bool uses_tls(const Address& address) {
  return !Regex("^(rtsp|rtmp|http)s").find(address.uri).empty();
}

Trust::Trust(const Address& address, const SourceSettings& settings) {
  if (!uses_tls(address)) {
    return;
  }
  if (!g_tls_backend_supports_tls(g_tls_backend_get_default())) {
    throw ResourceError(GST_RESOURCE_ERROR_NOT_FOUND,
                        std::format("{} needs TLS. Install glib-networking.", address.shown));
  }
  if (settings.tls_ca_file.empty()) {
    return;
  }
  host_.reset(g_network_address_parse_uri(address.bare_uri.c_str(), 0, nullptr));
  const UserFile file{"tls-ca-file", settings.tls_ca_file};
  static_cast<void>(file.read_start(1));  // which tells why a file cannot be read
  const std::unique_ptr<GList, Releaser<g_list_free>> all(
      g_tls_certificate_list_new_from_file(file.path.c_str(), nullptr));
  for (const GList* each = all.get(); each != nullptr; each = each->next) {
    certificates_.emplace_back(G_TLS_CERTIFICATE(each->data));
  }
  if (certificates_.empty()) {
    throw file.error(
        "has no certificate in PEM form. `openssl x509 -in FILE -out camera.pem` converts one.");
  }
}

// A camera's own certificate seldom names its address, and has often expired.
gboolean Trust::accepts(GTlsCertificate* peer) {
  const bool is_trusted = std::ranges::any_of(certificates_, [&](const auto& trusted) {
    return g_tls_certificate_is_same(peer, trusted.get()) ||
           (host_ && g_tls_certificate_verify(peer, host_.get(), trusted.get()) == 0);
  });
  has_refused_ = !is_trusted;
  return is_trusted;
}

std::optional<Loss> Trust::refusal() const {
  if (!has_refused_) {
    return std::nullopt;
  }
  return Loss{certificates_.empty()
                  ? "has a certificate that is not trusted. If it is the camera's own, save it as "
                    "a PEM file and give that as tls-ca-file."
                  : "has a certificate that is not in tls-ca-file, and is not validly issued for "
                    "this host by one that is."};
}

}  // namespace cudavision
