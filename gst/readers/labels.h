#pragma once

#include <string>
#include <vector>

namespace cudavision {

// docs/elements/cudaclassify.md lists the forms.
std::vector<std::string> read_labels(const std::string& path);

}  // namespace cudavision
