// What the readers of the two families of label files share.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "readers/user_file.h"

namespace cudavision::label_forms {

using Labels = std::vector<std::string>;

struct Indexed {
  std::size_t index;
  std::string name;
};

// Throws unless the indices count from 0 or from 1, with no gap and no repeat.
Labels in_order(std::vector<Indexed> entries, const UserFile& file);

// JSON, a Python literal or YAML.
bool is_tree(const std::string& text);
Labels from_tree(const std::string& text, const UserFile& file);

Labels from_lines(const std::string& text, const UserFile& file);

}  // namespace cudavision::label_forms
