#include "classify/python_literal.h"

#include <glib.h>

namespace cudavision {
namespace {

// Takes the string that `text` starts with.
void respell_string(std::string_view& text, std::string& json) {
  const char quote = text.front();
  json += '"';
  std::size_t at = 1;
  for (; at < text.size() && text[at] != quote; ++at) {
    if (text[at] == '\\' && at + 1 < text.size()) {
      const char escaped = text[++at];
      json += escaped == '\'' ? "'" : escaped == 'x' ? "\\u00" : std::string{'\\', escaped};
    } else {
      json += text[at] == '"' ? "\\\"" : std::string{text[at]};
    }
  }
  json += at < text.size() ? "\"" : "";
  text.remove_prefix(std::min(at + 1, text.size()));
}

bool goes_on_with(std::string_view text, std::string_view any_of) {
  const std::size_t next = text.find_first_not_of(" \t\r\n");
  return next != std::string_view::npos && any_of.find(text[next]) != std::string_view::npos;
}

}  // namespace

std::string json_from_python(std::string_view text) {
  std::string json;
  while (!text.empty()) {
    const char first = text.front();
    if (first == '\'' || first == '"') {
      respell_string(text, json);
      continue;
    }
    const std::string_view token =
        text.substr(0, g_ascii_isdigit(first) ? text.find_first_not_of("0123456789") : 1);
    text.remove_prefix(token.size());
    if (g_ascii_isdigit(first) && goes_on_with(text, ":")) {
      json.append("\"").append(token).append("\"");
    } else if (first == '(' || first == ')') {
      json += first == '(' ? '[' : ']';
    } else if (!goes_on_with(text, first == 'u' ? "'\"" : first == ',' ? "}])" : "")) {
      // All else stays, but for the u of a string and a comma at the end.
      json += token;
    }
  }
  return json;
}

}  // namespace cudavision
