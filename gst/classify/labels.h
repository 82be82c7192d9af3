#pragma once

#include <string>
#include <vector>

namespace cudavision {

// One label a line. Blank lines and the space around a label do not count.
std::vector<std::string> read_labels(const std::string& path);

}  // namespace cudavision
