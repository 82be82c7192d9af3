#include "readers/address.h"

#include <stdexcept>

#include "readers/regex.h"
#include "readers/secrets.h"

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

std::string escaped(const std::string& text) {
  return OwnedString(g_uri_escape_string(text.c_str(), nullptr, FALSE)).get();
}

// People paste passwords as they are, with @, # or / in them.
std::size_t end_of_credentials(const std::string& rest) {
  const auto ends_in_host = [](const std::string& authority) {
    return matches(R"((^|@)([\w.-]*|\[[\w:.%]+\])(:\d+)?(\?.*)?$)", authority);
  };
  // An @ in the value of ?password= ends nothing.
  const std::string start = before_named_secret(rest);
  const std::string whole = rest.substr(0, rest.find('/'));
  const bool has_query = start.find('?') < whole.size() && ends_in_host(start);
  const std::string authority = has_query ? whole.substr(0, start.size()) : whole;
  if (ends_in_host(authority) && !authority.ends_with('@')) {
    return authority.rfind('@');
  }
  return start.find('@') != std::string::npos ? start.rfind('@') : rest.rfind('@');
}

Address::Kind kind_of(const std::string& scheme) {
  using enum Address::Kind;
  return scheme.starts_with("rtsp")                    ? kRtsp
         : scheme == "rtmp://" || scheme == "rtmps://" ? kRtmp
         : scheme == "srt://"                          ? kSrt
         : scheme == "http://" || scheme == "https://" ? kHttp
                                                       : kOther;
}

std::string path_of(const std::string& uri) { return replaced("^[^/]*//[^/?]*|[?#].*", "", uri); }

// Some cameras give their MJPEG a name such as faststream.jpg.
bool names_a_file(const std::string& uri) {
  const std::string path = path_of(uri);
  return matches(R"((?i)\.(mp4|m4v|mov|mkv|webm|avi|m?2?ts|mpe?g|wmv|asf|flv|og[gv]|3gp|mxf|mpd|)"
                 R"(h?26[45]|hevc|y4m|png|gif|webp|bmp|tiff?|avif|hei[cf])$)",
                 path) ||
         matches(R"((?i)/(?![^/]*(stream|video|mjp))[^/]*\.jpe?g$)", path);
}

}  // namespace

Address::Address(const std::string& text) {
  const std::string trimmed = replaced(R"(^\s+|\s+$)", "", text);
  if (trimmed.empty()) {
    throw std::invalid_argument(
        "No uri is set. Give a camera's rtsp:// address, a webcam such as /dev/video0, or a file.");
  }
  if (!matches("^[A-Za-z][A-Za-z0-9+.-]*://", trimmed)) {
    if ((matches(":.*@", text) || without_possible_secrets(text) != text) &&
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
  kind = kind_of(scheme);
  if (kind != Kind::kOther && matches(R"(^[^/?#:\[]*:(?!\d*([/?#;]|$)))", rest)) {
    throw std::invalid_argument(
        "The uri has a port that is no number, or a password with no @ after it. Write it as " +
        scheme + "user:password@host:port/path.");
  }
  bare_uri = scheme + rest;
  const bool has_login = !user.empty() || !password.empty();
  uri = has_login ? scheme + escaped(user) + ":" + escaped(password) + "@" + rest : bare_uri;
  // What stands before a further @ may be the rest of a password.
  shown = scheme + replaced("(?s)^.*@", "***@", without_possible_secrets(rest));
}

std::optional<bool> Address::is_camera() const {
  if (kind == Kind::kHttp) {
    return names_a_file(bare_uri) ? std::optional(false) : std::nullopt;
  }
  return kind != Kind::kFile && kind != Kind::kOther;
}

bool Address::is_named_like_a_camera() const {
  return matches(R"((?i)mjpe?g|\.m3u8|\.cgi|action=stream)", bare_uri) ||
         matches(R"((?i)^/?$|/\w*(stream|video|live|feed|cam|camera)\d?(\.\w+)?/?$)",
                 path_of(bare_uri));
}

std::string Address::without_secrets(std::string text) const {
  // These may hold spaces, at which the search for addresses would stop.
  for (const std::string& own : {uri, bare_uri}) {
    if (const std::size_t at = text.find(own); !own.empty() && at != std::string::npos) {
      text.replace(at, own.size(), shown);
    }
  }
  // What was taken for the host may be the rest of a password.
  if (shown.find("://***@") != std::string::npos) {
    const OwnedString host(
        g_regex_escape_string(replaced(R"((?s)^.*?://|(:\d+)?[/?].*)", "", bare_uri).c_str(), -1));
    text = replaced((std::string(R"((?<!\w))") + host.get() + R"((?!\w))").c_str(), "***", text);
  }
  return Regex(R"(\S+)").replace_each(text, [](const std::vector<std::string>& word) {
    return replaced(R"(://(?!\*\*\*@).*@)", "://", without_possible_secrets(word[0]));
  });
}

}  // namespace cudavision
