// The calibration files that are not read, and what their owners can do.
#pragma once

#include <string_view>

namespace cudavision::calibration {

// For bytes that may turn out to be no text.
std::string_view remedy_for_binary(std::string_view bytes);

// For text that could not be read. Throws a Flaw if it knows the form.
void refuse_other_forms(std::string_view text);

}  // namespace cudavision::calibration
