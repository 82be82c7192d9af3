#pragma once

#include <string>
#include <vector>

#include "readers/user_file.h"

namespace cudavision {

// docs/elements/cudaclassify.md lists the forms.
std::vector<std::string> read_labels(const std::string& path);
// The same, of text that comes from `file`.
std::vector<std::string> parse_labels(const std::string& text, const UserFile& file);

}  // namespace cudavision
