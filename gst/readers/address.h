// What a user's URI or path stands for, and how to name it without giving away a password.
#pragma once

#include <cstdint>
#include <string>

namespace cudavision {

struct Address {
  enum class Kind : std::uint8_t { kRtsp, kWebcam, kFile, kOther };

  // Throws std::invalid_argument if it is empty, or a secret that would be shown as a file's name.
  explicit Address(const std::string& text);

  [[nodiscard]] bool is_camera() const { return kind == Kind::kRtsp || kind == Kind::kWebcam; }

  // For what other elements say, which may quote the URI.
  [[nodiscard]] std::string without_secrets(std::string text) const;

  Kind kind = Kind::kFile;
  std::string uri;   // for RTSP, without the user and the password
  std::string path;  // of a file or a webcam
  std::string user;
  std::string password;
  std::string shown;
};

}  // namespace cudavision
