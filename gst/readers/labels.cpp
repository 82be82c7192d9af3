#include "readers/labels.h"

#include <nlohmann/json.hpp>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <charconv>
#include <format>
#include <map>

#include "readers/regex.h"

namespace cudavision {
namespace {

using Json = nlohmann::json;
using Labels = std::vector<std::string>;

Labels split(const std::string& text, const char* separators) {
  const std::string padding = std::string(" \t\r\n") + separators;
  Labels parts;
  for (std::size_t begin = text.find_first_not_of(padding); begin != std::string::npos;) {
    const std::size_t end = text.find_first_of(separators, begin);
    parts.push_back(text.substr(begin, text.find_last_not_of(padding, end) + 1 - begin));
    begin = text.find_first_not_of(padding, end);
  }
  return parts;
}

// Only if every line has one: a synset, or an index, where they count from 0 in any order.
Labels without_prefixes(const Labels& lines) {
  const Regex prefixed(R"re(^(n\d{8}|\d{1,9})(?:\s*[:,;]\s*|\s+)(?|"([^"]+)"$|(\S.*)))re");
  Labels names(lines.size());
  for (std::size_t line = 0; line < lines.size(); ++line) {
    const std::vector<std::string> groups = prefixed.find(lines[line]);
    if (groups.empty()) {
      return lines;
    }
    const std::size_t index = groups[1][0] == 'n' ? line : std::stoul(groups[1]);
    if (index >= names.size() || !names[index].empty()) {
      return lines;
    }
    names[index] = groups[2];
  }
  return names;
}

Labels from_lines(const std::string& text) {
  const Labels lines = split(text, "\r\n");
  return lines.size() == 1 ? split(lines[0], ";") : without_prefixes(lines);
}

// An entry can be a name, or a synset and then a name.
std::string name_in(const Json& entry, const UserFile& file) {
  const Json& name = entry.is_array() && !entry.empty() ? entry.back() : entry;
  if (!name.is_string() && !entry.is_number()) {
    throw file.error(std::format(
        "has a JSON {} where a label should be. Give a list of names, or a map from index to name.",
        name.type_name()));
  }
  return name.is_string() ? name.get<std::string>() : name.dump();
}

// From index to name, or from name to index.
Labels from_map(const Json& map, const UserFile& file) {
  const bool is_by_name = std::ranges::all_of(map, &Json::is_number_unsigned);
  std::map<std::size_t, std::string> names;
  for (const auto& [key, value] : map.items()) {
    std::size_t index = is_by_name ? value.get<std::size_t>() : 0;
    const char* end = key.data() + key.size();
    if (const auto parsed =
            is_by_name ? std::from_chars_result{end} : std::from_chars(key.data(), end, index);
        parsed.ec != std::errc{} || parsed.ptr != end) {
      throw file.error(std::format(
          R"(has the key "{:.40}", which is no index. Give a map from index to name, or a config with "id2label".)",
          key));
    }
    if (!names.emplace(index, is_by_name ? key : name_in(value, file)).second) {
      throw file.error(std::format("has two labels for the index {}. Remove one.", index));
    }
  }
  Labels labels;
  for (auto& [index, name] : names) {
    if (index != labels.size()) {
      throw file.error(std::format(
          "has no label for the index {}. Number them from 0, with no gaps.", labels.size()));
    }
    labels.push_back(std::move(name));
  }
  return labels;
}

Labels from_json(const Json& json, const UserFile& file) {
  // The configs of Hugging Face and of timm.
  for (const char* key : {"id2label", "label_names", "labels"}) {
    if (json.contains(key) && json[key].is_structured() && !json[key].contains(key)) {
      return json[key].is_object() ? from_map(json[key], file) : from_json(json[key], file);
    }
  }
  if (json.is_object()) {
    return from_map(json, file);
  }
  Labels labels(json.size());
  std::ranges::transform(json, labels.begin(),
                         [&](const Json& entry) { return name_in(entry, file); });
  return labels;
}

// Python prints YAML's flow style, but for its tuples and how it quotes.
std::string as_yaml(const std::string& text) {
  constexpr int kMostTokens = 1 << 20;  // each takes yaml-cpp hundreds of bytes
  const Regex bare_quote(R"re(\\.(*SKIP)(*F)|")re");
  int tokens = 0;
  return Regex(R"re(u?(["'])((?:(?!\1)[^\\\n]|\\.)*+)\1|[^\w\s.+-])re")
      .replace_each(text, [&](const std::vector<std::string>& groups) -> std::string {
        // Other marks would be YAML's aliases, tags and comments.
        const std::size_t mark = std::string_view("()[]{},:").find(groups[0]);
        if (++tokens > kMostTokens || (groups.size() == 1 && mark == std::string_view::npos)) {
          throw std::invalid_argument(tokens > kMostTokens ? "it has over a million parts"
                                                           : "it has a stray " + groups[0]);
        }
        if (groups.size() == 1) {
          return {"[][]{},:"[mark], ' '};
        }
        const std::string quoted = '"' + bare_quote.replace(groups[2], R"(\\")") + '"';
        const Json parsed = Json::parse(quoted, nullptr, false);
        return parsed.is_discarded() ? quoted : parsed.dump();  // YAML has no surrogates
      });
}

Json as_json(const YAML::Node& node) {
  if (node.IsScalar()) {
    const bool is_quoted = node.Tag() == "!";
    return is_quoted ? Json(node.Scalar()) : Json::parse(node.Scalar());
  }
  Json json = node.IsMap() ? Json::object() : node.IsSequence() ? Json::array() : Json();
  for (const auto& entry : node) {
    (node.IsMap() ? json[entry.first.Scalar()] : json.emplace_back()) =
        as_json(node.IsMap() ? entry.second : entry);
  }
  return json;
}

}  // namespace

std::vector<std::string> read_labels(const std::string& path) {
  constexpr std::size_t kMaxBytes = std::size_t{16} << 20;
  const UserFile file{"labels", path};
  return parse_labels(file.read_text(kMaxBytes), file);
}

std::vector<std::string> parse_labels(const std::string& text, const UserFile& file) {
  const std::string start = Regex(R"(^(\s*(//|#).*)*)").replace(text.substr(0, 4096), "");
  // A first line such as "[background]" is a label.
  if (Regex(R"(^\s*(\{\s*(["'}]|u['"]|\d+\s*:)|\[\s*(["'\[\](]|u['"]|\d+\s*,)))")
          .find(start)
          .empty()) {
    return from_lines(text);
  }
  Json json = Json::parse(text, nullptr, false);
  try {
    if (json.is_discarded()) {
      // YAML would stop at the first value's end, whatever follows it.
      json = as_json(YAML::Load("{value: " + as_yaml(text) + ", end: 0}")).at("value");
    }
  } catch (const std::exception& error) {
    throw file.error(
        std::format("is neither valid JSON nor a Python list or dict ({:.200}). Check that it is "
                    "whole, and has no comments.",
                    error.what()));
  }
  return from_json(json, file);
}

}  // namespace cudavision
