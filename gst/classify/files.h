// Reads the files that users name in properties.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace cudavision {

// At most `bytes` from the start of a regular file. Errors name the `property` and the path.
std::string read_start(const char* property, const std::string& path, std::size_t bytes);

// One label a line, in UTF-8, or in UTF-16 with a byte-order mark. Blank lines and the space
// around a label do not count.
std::vector<std::string> read_labels(const std::string& path);

}  // namespace cudavision
