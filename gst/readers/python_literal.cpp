// Python prints YAML's flow style, but for its tuples and how it quotes.
#include "readers/python_literal.h"

#include <nlohmann/json.hpp>
#include <yaml-cpp/yaml.h>

#include "readers/regex.h"

namespace cudavision {
namespace {

using Json = nlohmann::json;

std::string as_yaml(const std::string& text) {
  constexpr int kMostTokens = 1 << 20;  // each takes yaml-cpp hundreds of bytes
  const Regex bare_quote(R"re(\\.(*SKIP)(*F)|")re");
  int tokens = 0;
  return Regex(R"re(u?(["'])((?:(?!\1)[^\\\n]|\\.)*+)\1|[^\w\s.-])re")
      .replace_each(text, [&](const std::vector<std::string>& groups) -> std::string {
        // Other marks would be YAML's aliases, tags and comments.
        const std::size_t mark = std::string_view("()[]{},:").find(groups[0]);
        if (++tokens > kMostTokens || (groups.size() == 1 && mark == std::string_view::npos)) {
          throw std::invalid_argument(tokens > kMostTokens ? "it has over a million parts"
                                                           : "it has a stray " + groups[0]);
        }
        return groups.size() == 1 ? std::string{"[][]{},:"[mark], ' '}
                                  : '"' + bare_quote.replace(groups[2], R"(\\")") + '"';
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

Json parse_python_literal(const std::string& text) {
  // YAML would stop at the first value's end, whatever follows it.
  return as_json(YAML::Load("{value: " + as_yaml(text) + ", end: 0}")).at("value");
}

}  // namespace cudavision
