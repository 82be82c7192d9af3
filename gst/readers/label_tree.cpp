// Label files in JSON, in Python's syntax or in YAML. Each becomes a JSON value first.
#include <nlohmann/json.hpp>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <format>
#include <optional>

#include "readers/label_forms.h"
#include "readers/regex.h"

namespace cudavision::label_forms {
namespace {

using Json = nlohmann::json;

// Where the configs of Hugging Face, timm, Ultralytics, COCO and others keep their labels.
constexpr std::array kListKeys{"id2label", "label_names", "labels",   "names",       "class_names",
                               "classes",  "categories",  "label2id", "class_to_idx"};
constexpr std::array kIndexKeys{"index", "idx", "id", "class_id", "category_id", "label_id"};
constexpr std::array kNameKeys{"display_name", "name", "label", "class_name", "class"};

std::optional<std::size_t> index_in(const std::string& text) {
  std::size_t index = 0;
  const char* end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, index);
  return parsed.ec == std::errc{} && parsed.ptr == end ? std::optional(index) : std::nullopt;
}

std::optional<std::size_t> as_index(const Json& value) {
  if (value.is_number_unsigned()) {
    return value.get<std::size_t>();
  }
  return value.is_string() ? index_in(value.get<std::string>()) : std::nullopt;
}

struct Entry {
  std::optional<std::size_t> index;
  const Json* name;
};

// A name, an object with a name and an index, or a pair of a name and its index or its synset.
Entry entry_in(const Json& value) {
  Entry entry{std::nullopt, &value};
  if (value.is_object()) {
    const auto has = [&](const char* key) { return value.contains(key); };
    if (const auto* key = std::ranges::find_if(kIndexKeys, has); key != kIndexKeys.end()) {
      entry.index = as_index(value[*key]);
    }
    if (const auto* key = std::ranges::find_if(kNameKeys, has); key != kNameKeys.end()) {
      entry.name = &value[*key];
    }
  } else if (value.is_array() && !value.empty()) {
    const bool is_index_last = value.front().is_string() && value.back().is_number_unsigned();
    entry = is_index_last ? Entry{as_index(value.back()), &value.front()}
                          : Entry{as_index(value.front()), &value.back()};
  }
  return entry;
}

std::string name_of(const Entry& entry, const UserFile& file) {
  const Json& name = *entry.name;
  if (!name.is_string() && !name.is_number()) {
    throw file.error(std::format(
        R"(has a JSON {} where a label should be. Give a list of names, a list of objects with )"
        R"("id" and "name", or a map from index to name.)",
        name.type_name()));
  }
  return name.is_string() ? name.get<std::string>() : name.dump();
}

Labels from_list(const Json& list, const UserFile& file) {
  std::vector<Indexed> entries;
  for (const Json& value : list) {
    const Entry entry = entry_in(value);
    entries.push_back({entry.index.value_or(entries.size()), name_of(entry, file)});
  }
  return in_order(std::move(entries), file);
}

// Names can be numbers too. The indices are then the side that ends lower.
bool has_indices_as_values(const Json& map) {
  std::size_t last_key = 0;
  std::size_t last_value = 0;
  for (const auto& [key, value] : map.items()) {
    const std::optional<std::size_t> in_key = index_in(key);
    const std::optional<std::size_t> in_value = as_index(value);
    if (!in_value || (in_key && value.is_string())) {
      return false;
    }
    last_key = std::max(last_key, in_key.value_or(SIZE_MAX));
    last_value = std::max(last_value, *in_value);
  }
  return last_value <= last_key;
}

Labels from_map(const Json& map, bool is_by_name, const UserFile& file) {
  std::vector<Indexed> entries;
  for (const auto& [key, value] : map.items()) {
    const std::optional<std::size_t> index = is_by_name ? as_index(value) : index_in(key);
    if (!index) {
      throw file.error(std::format(
          R"(has the key "{:.40}", which is no index. Give a map from index to name, or a config )"
          R"(with "id2label" or "names".)",
          key));
    }
    entries.push_back({*index, is_by_name ? key : name_of(entry_in(value), file)});
  }
  return in_order(std::move(entries), file);
}

Labels from_json(const Json& root, const UserFile& file) {
  const auto* key = std::ranges::find_if(kListKeys, [&](const char* each) {
    return root.contains(each) && root[each].is_structured();
  });
  const Json& json = key != kListKeys.end() ? root[*key] : root;
  return json.is_array()
             ? from_list(json, file)
             : from_map(json, key != kListKeys.begin() && has_indices_as_values(json), file);
}

// An escape that JSON lacks, or a character that it must have escaped.
std::string as_json_escape(const std::vector<std::string>& groups) {
  if (groups.size() == 1) {
    return groups[0] == "\\'" ? "'" : groups[0] == "\t" ? "\\t" : "\\\"";
  }
  const gunichar code = std::stoul(groups[1], nullptr, 16);
  std::array<char, 6> utf8{};
  return code <= 0xFF ? std::format("\\u{:04x}", code)
                      : std::string(utf8.data(), g_unichar_to_utf8(code, utf8.data()));
}

// Python differs from JSON in its quotes, its tuples, numbers as keys and a comma at the end.
std::string python_as_json(const std::string& text) {
  const Regex escape(R"(\\(?|x([[:xdigit:]]{2})|U(00[[:xdigit:]]{6}))|\\'|\\.(*SKIP)(*F)|["\t])");
  // A string that is not closed is taken too, or each quote in it would start another search.
  const Regex token(
      R"(u?(["'])((?:[^"'\\\n]++|\\.|(?!\1)["'])*+)(\1?)|\b\d++(?=\s*+:)|,(?=\s*+[])}])|[()])");
  return token.replace_each(text, [&](const std::vector<std::string>& groups) -> std::string {
    if (groups.size() > 1) {
      return '"' + escape.replace_each(groups[2], as_json_escape) + (groups[3].empty() ? "" : "\"");
    }
    const std::size_t mark = std::string_view("(),").find(groups[0]);
    return mark != std::string_view::npos ? std::string(1, "[] "[mark]) : '"' + groups[0] + '"';
  });
}

Json parse_literal(const std::string& text, const UserFile& file) {
  constexpr int kMostBrackets = 1 << 20;  // each takes a hundred bytes
  if (std::ranges::count_if(text, [](char c) { return c == '[' || c == '{' || c == '('; }) >
      kMostBrackets) {
    throw file.error("has over a million brackets. Remove all but the labels.");
  }
  if (Json::accept(text)) {
    return Json::parse(text);
  }
  try {
    return Json::parse(python_as_json(Regex(R"(^\s*+\w++\s*+=)").replace(text, "")));
  } catch (const Json::exception& error) {
    // The library's message ends with the bytes that it read last, and can cut a character.
    throw file.error(
        std::format("is neither valid JSON nor a Python list or dict ({}). Check that it is "
                    "whole, and has no comments.",
                    valid_utf8(std::string(error.what()).substr(0, 200)).get()));
  }
}

// `budget` stops aliases, with which a short file can stand for any amount.
Json yaml_as_json(const YAML::Node& node, std::size_t& budget, int depth = 0) {
  constexpr int kDeepest = 32;
  const std::size_t cost = 1 + node.Scalar().size();
  if (cost > budget || depth > kDeepest) {
    throw YAML::ParserException(node.Mark(), "it is nested or repeated past the limit");
  }
  budget -= cost;
  if (node.IsScalar()) {
    const std::optional<std::size_t> index = index_in(node.Scalar());
    const bool is_number = index && node.Tag() != "!" && std::to_string(*index) == node.Scalar();
    return is_number ? Json(*index) : Json(node.Scalar());
  }
  Json json = node.IsMap() ? Json::object() : node.IsSequence() ? Json::array() : Json();
  for (const auto& entry : node) {
    if (node.IsMap()) {
      budget -= std::min(budget, entry.first.Scalar().size());
      json[entry.first.Scalar()] = yaml_as_json(entry.second, budget, depth + 1);
    } else {
      json.push_back(yaml_as_json(entry, budget, depth + 1));
    }
  }
  return json;
}

Json parse_yaml(const std::string& text, const UserFile& file) {
  constexpr std::size_t kMostBytes = 1 << 20;  // a value takes yaml-cpp hundreds of bytes
  if (text.size() > kMostBytes) {
    throw file.error("is over the limit of 1 MiB for YAML. Give one label on each line.");
  }
  try {
    std::size_t budget = 2 * kMostBytes;
    return yaml_as_json(YAML::Load(Regex(R"(\r\n?)").replace(text, "\n")), budget);
  } catch (const YAML::Exception& error) {
    throw file.error(std::format("is not valid YAML: {}. Mend line {}.",
                                 valid_utf8(error.msg.substr(0, 200)).get(), error.mark.line + 1));
  }
}

// A first line such as "[background]" is a label, and so is "(0, 2)" if more lines follow.
bool is_literal(const std::string& text) {
  return !Regex(R"(^(?!\s*+\([^()\r\n]*+\)[,;]?[ \t]*+[\r\n]\s*+\S))"
                R"((?:\s*+(?://|#).*+)*+\s*+(?:\w++\s*+=\s*+)?(?:\{\s*+(?:u?["']|\}|\d++\s*+:)|)"
                R"([[(]\s*+(?:u?["']|[[({]|\]\s*+$|-?[\d.]++\s*+,)))")
              .find(text)
              .empty();
}

bool is_yaml(const std::string& text) {
  std::string keys;
  for (const char* key : kListKeys) {
    keys.append(keys.empty() ? "" : "|").append(key);
  }
  const std::string pattern =
      R"((?m)\A\s*+(?:---\s++(?:- |\d++: )|- (?:id|index|name|label): )|^(?:)" + keys +
      R"():[ \t]*+(?:$|[[{#&*]))";
  return !Regex(pattern.c_str()).find(text).empty();
}

}  // namespace

bool is_tree(const std::string& text) { return is_literal(text) || is_yaml(text); }

Labels from_tree(const std::string& text, const UserFile& file) {
  return from_json(is_literal(text) ? parse_literal(text, file) : parse_yaml(text, file), file);
}

}  // namespace cudavision::label_forms
