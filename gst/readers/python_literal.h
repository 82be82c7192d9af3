#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>

namespace cudavision {

// Of a printed Python dict or list of names. Throws if the text is anything else.
nlohmann::json parse_python_literal(const std::string& text);

}  // namespace cudavision
