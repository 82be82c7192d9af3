#include "readers/secrets.h"

#include "readers/regex.h"

namespace cudavision {
namespace {

// The name, and then the value. People leave an & in a password as it is, so the value goes on
// until the next name. XMEye's recorders put an _ between theirs.
const Regex& named_secret() {
  static const Regex regex(
      R"((?is)((?:(?:pass|pwd|psw|token|secret|credential|signature|authorization)\w{0,20})"
      R"(|key|auth|pw|pas|sig|sign|jwt|hmac|psk|session(?:_?id)?|(?<![a-z])(?:sid|pin|otp)|(?<=[?&])(?:[pk]|code|ticket)))"
      // SRT servers take a login in the stream's id, as #!::r=path,s=... or read:path:user:...
      R"((?:=|%3d)|(?:,|%2c|::)s(?:=|%3d)|streamid=read(?::|%3a)[^:&]{1,200}?(?::|%3a)))"
      R"((?:[^&_]++|_(?!channel=\d)|&(?![\w.-]++=))*+)");
  return regex;
}

// A service may call its secret anything, so a value is shown only if it reads like the name or the
// number of a stream, such as north, Gate-2 or NYC_01, or if its own name says that it is one.
bool is_harmless(const std::string& name, const std::string& value) {
  static const Regex plain(
      R"(^(?:(?:[A-Z]?[a-z]{1,15}\d{0,3}|[A-Z]{1,4}\d{0,3}|\d{1,6})(?:[_.,:+-]|%20|$)){0,4}$)");
  static const Regex known(
      "(?i)chan|stream|type|cam|src|source|name|file|path|profile|resolution|size|width|height|fps|"
      "rate|quality|codec|format|mode|action|cmd|user|track|video|audio|proto|transport|latency|"
      "time|start|end|date|dev|monitor|version|index|clip|feed|view|"
      "(^|[_.-])(id|uuid|guid|ch|chn|res|app|usr|v)$");
  static const Regex escaped_login("(?i)%40");
  return !plain.find(value).empty() ||
         (!known.find(name).empty() && escaped_login.find(value).empty());
}

}  // namespace

std::string before_named_secret(const std::string& text) {
  const std::vector<std::string> found = named_secret().find(text);
  return found.empty() ? text : text.substr(0, text.find(found[0]));
}

// Rather nothing than a text that may still hold a password.
std::string without_named_secrets(const std::string& text) {
  return named_secret().try_replace(text, "\\1***").value_or("");
}

std::string without_possible_secrets(const std::string& address) {
  // A word that stands alone is an option such as ?tcp, unless it is long enough for a token.
  static const Regex parameter(
      R"((?s)([?&])(?:([^=&]*+)=((?:[^&]|&(?![\w.-]++=))*+)|[^=&]{12,}+))");
  const std::string text = without_named_secrets(address);
  const std::size_t query = std::min(text.find('?'), text.size());
  return text.substr(0, query) +
         parameter.replace_each(text.substr(query), [](const std::vector<std::string>& found) {
           return found.size() < 4                  ? found[1] + "***"
                  : is_harmless(found[2], found[3]) ? found[0]
                                                    : found[1] + found[2] + "=***";
         });
}

}  // namespace cudavision
