#include "readers/address.h"

#include <stdexcept>

#include "readers/regex.h"

namespace cudavision {
namespace {

bool matches(const char* pattern, const std::string& text) {
  return !Regex(pattern).find(text).empty();
}

// Rather nothing than a text that may still hold a password.
std::string replaced(const char* pattern, const char* replacement, const std::string& text) {
  return Regex(pattern).try_replace(text, replacement).value_or("");
}

// A % that starts no escape is meant as it is.
std::string unescaped(const std::string& text) {
  const OwnedString plain(g_uri_unescape_string(text.c_str(), nullptr));
  return plain ? plain.get() : text;
}

// People paste passwords as they are, with @, # or / in them.
std::size_t end_of_credentials(const std::string& rest) {
  const std::string authority = rest.substr(0, rest.find('/'));
  return matches(R"((^|@)([\w.-]+|\[[\w:.%]+\])(:\d+)?(\?.*)?$)", authority) ? authority.rfind('@')
                                                                             : rest.rfind('@');
}

// Some cameras and services take them in the path or the query.
constexpr const char* kNamedSecret =
    R"((?i)((?:pass\w*|pwd|psw|token|key|secret|auth|signature)=)[^&\s]*)";

std::string without_named_secrets(const std::string& text) {
  return replaced(kNamedSecret, "\\1***", text);
}

}  // namespace

Address::Address(const std::string& text) {
  const std::string trimmed = replaced(R"(^\s+|\s+$)", "", text);
  if (trimmed.empty()) {
    throw std::invalid_argument(
        "No uri is set. Give a camera's rtsp:// address, a webcam such as /dev/video0, or a file.");
  }
  if (!matches("^[A-Za-z][A-Za-z0-9+.-]*://", trimmed)) {
    if ((matches(":.*@", text) || matches(kNamedSecret, text)) &&
        !g_file_test(text.c_str(), G_FILE_TEST_EXISTS)) {
      throw std::invalid_argument(
          "The uri is no file, and seems to hold a password. Start a camera's with rtsp://.");
    }
    path = shown = text;
    kind = matches("^/dev/(video|v4l/)", path) ? Kind::kWebcam : Kind::kFile;
    uri = kind == Kind::kWebcam ? "v4l2://" + path : "";
    return;
  }
  const std::size_t start = trimmed.find("://") + 3;
  const std::string scheme =
      OwnedString(g_ascii_strdown(trimmed.substr(0, start).c_str(), -1)).get();
  std::string rest = trimmed.substr(start);
  uri = scheme + rest;
  if (scheme == "file://" || scheme == "v4l2://") {
    kind = scheme == "file://" ? Kind::kFile : Kind::kWebcam;
    path = shown = unescaped(replaced("^localhost/", "/", rest));
    return;
  }
  if (const std::size_t end = end_of_credentials(rest); end != std::string::npos) {
    const std::size_t colon = std::min(rest.find(':'), end);
    user = unescaped(rest.substr(0, colon));
    password = colon < end ? unescaped(rest.substr(colon + 1, end - colon - 1)) : "";
    rest.erase(0, end + 1);
  }
  kind = scheme.starts_with("rtsp") ? Kind::kRtsp : Kind::kOther;
  uri = kind == Kind::kRtsp ? scheme + rest : uri;
  // What stands before a further @ may be the rest of a password.
  shown = scheme + without_named_secrets(replaced("^.*@", "***@", rest));
}

std::string Address::without_secrets(std::string text) const {
  if (const std::size_t at = text.find(uri); !uri.empty() && at != std::string::npos) {
    text.replace(at, uri.size(), shown);
  }
  return without_named_secrets(replaced(R"(://\S*@)", "://", text));
}

}  // namespace cudavision
