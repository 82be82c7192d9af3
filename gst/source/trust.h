// Accepts the TLS certificates that the system does not, but `tls-ca-file` vouches for.
#pragma once

#include <gio/gio.h>

#include <atomic>
#include <vector>

#include "source/protocol.h"

namespace cudavision {

template <class T>
using GioRef = std::unique_ptr<T, Releaser<g_object_unref>>;

class Trust {
 public:
  // Throws if the file has no certificate, or the address needs TLS and GLib has none.
  Trust(const Address& address, const SourceSettings& settings);

  // For an `accept-certificate` signal, on any thread.
  gboolean accepts(GTlsCertificate* peer);

  // If it has turned one down.
  [[nodiscard]] std::optional<Loss> refusal() const;

 private:
  GioRef<GSocketConnectable> host_;
  std::vector<GioRef<GTlsCertificate>> certificates_;
  std::atomic<bool> has_refused_ = false;
};

bool uses_tls(const Address& address);

}  // namespace cudavision
