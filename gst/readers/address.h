// What a user's URI or path stands for, and how to name it without giving away a password.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace cudavision {

struct Address {
  enum class Kind : std::uint8_t { kRtsp, kRtmp, kSrt, kHttp, kWebcam, kFile, kOther };

  // Throws std::invalid_argument if it is empty, or a secret would be shown as a file or a port.
  explicit Address(const std::string& text);

  // Nothing, for an HTTP address of which only its server can tell.
  [[nodiscard]] std::optional<bool> is_camera() const;
  // For such an address, when its server does not tell either.
  [[nodiscard]] bool is_named_like_a_camera() const;

  // For what other elements say, which may quote this URI or one that it led to.
  [[nodiscard]] std::string without_secrets(std::string text) const;

  Kind kind = Kind::kFile;
  std::string uri;       // with the user and the password escaped
  std::string bare_uri;  // without them
  std::string path;      // of a file or a webcam
  std::string user;
  std::string password;
  std::string shown;
};

}  // namespace cudavision
