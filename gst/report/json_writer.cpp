#include "report/json_writer.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace cudavision {

void JsonWriter::write(double number) {
  if (!std::isfinite(number)) {
    write(std::nullopt);
    return;
  }
  std::array<char, 32> digits{};
  const std::string_view shortest(digits.data(),
                                  std::to_chars(digits.begin(), digits.end(), number).ptr);
  // With a point, typed readers take it for a fraction on every line.
  text_.append(shortest).append(shortest.find_first_of(".e") == std::string::npos ? ".0" : "");
}

void JsonWriter::write(std::string_view words) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::ranges::all_of(words, is_plain)) {
    text_ += '"';
    text_.append(words).push_back('"');
  } else {
    text_ += nlohmann::json(words).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }
}

}  // namespace cudavision
