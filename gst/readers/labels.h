#pragma once

#include <string>
#include <vector>

#include "readers/user_file.h"

namespace cudavision {

// docs/labels.md lists the forms. A file with no labels is refused.
std::vector<std::string> read_labels(const std::string& path);
// Of text that comes from `file`. It may hold none.
std::vector<std::string> parse_labels(const std::string& text, const UserFile& file);

}  // namespace cudavision
