#pragma once

#include <string>
#include <string_view>

namespace cudavision {

// Respells a printed Python dict or list of names as JSON, on the same lines. What is not valid
// stays invalid, for the JSON parser to report.
std::string json_from_python(std::string_view text);

}  // namespace cudavision
