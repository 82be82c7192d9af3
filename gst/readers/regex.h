// GLib's regular expressions, on bytes. std::regex can overflow the stack on long input.
#pragma once

#include <glib.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "readers/glib_handles.h"

namespace cudavision {

class Regex {
 public:
  // By default a line would also end at the byte 0x85, which is a part of letters such as Å.
  explicit Regex(const char* pattern)
      : regex_(g_regex_new(pattern,
                           static_cast<GRegexCompileFlags>(G_REGEX_RAW | G_REGEX_NEWLINE_ANYCRLF),
                           {}, nullptr)) {}

  // The first match and then its groups, or nothing.
  [[nodiscard]] std::vector<std::string> find(std::string_view text) const {
    return groups_of(first_match(text).get());
  }

  // Puts replacement(what find() would give) for each match.
  template <class Replacement>
  [[nodiscard]] std::string replace_each(std::string_view text,
                                         const Replacement& replacement) const {
    std::string result;
    int done = 0;
    for (const Match match = first_match(text); g_match_info_matches(match.get());
         g_match_info_next(match.get(), nullptr)) {
      int start = 0;
      g_match_info_fetch_pos(match.get(), 0, &start, nullptr);
      result.append(text.substr(done, start - done)).append(replacement(groups_of(match.get())));
      g_match_info_fetch_pos(match.get(), 0, nullptr, &done);
    }
    return result.append(text.substr(done));
  }

  // Nothing, if the text exhausts the matcher.
  [[nodiscard]] std::optional<std::string> try_replace(std::string_view text,
                                                       const char* replacement) const {
    const OwnedString replaced(
        g_regex_replace(regex_.get(), text.begin(), std::ssize(text), 0, replacement, {}, nullptr));
    return replaced ? std::optional<std::string>(replaced.get()) : std::nullopt;
  }

  // Such a text comes back unchanged.
  [[nodiscard]] std::string replace(std::string_view text, const char* replacement) const {
    return try_replace(text, replacement).value_or(std::string(text));
  }

 private:
  using Match = std::unique_ptr<GMatchInfo, Releaser<g_match_info_free>>;

  [[nodiscard]] Match first_match(std::string_view text) const {
    GMatchInfo* match = nullptr;
    g_regex_match_full(regex_.get(), text.begin(), std::ssize(text), 0, {}, &match, nullptr);
    return Match(match);
  }

  static std::vector<std::string> groups_of(const GMatchInfo* match) {
    std::vector<std::string> groups(std::max(g_match_info_get_match_count(match), 0));
    for (int group = 0; group < std::ssize(groups); ++group) {
      groups[group] = OwnedString(g_match_info_fetch(match, group)).get();
    }
    return groups;
  }

  std::unique_ptr<GRegex, Releaser<g_regex_unref>> regex_;
};

}  // namespace cudavision
