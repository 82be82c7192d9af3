#include "classify/labels.h"

#include "common/files.h"

namespace cudavision {

std::vector<std::string> read_labels(const std::string& path) {
  constexpr std::size_t kMaxBytes = std::size_t{16} << 20;
  constexpr const char* kSpace = " \t\r\n";
  const std::string text = UserFile{"labels", path}.read_text(kMaxBytes);
  std::vector<std::string> labels;
  for (std::size_t begin = text.find_first_not_of(kSpace); begin != std::string::npos;) {
    const std::size_t line_end = text.find_first_of("\r\n", begin);
    labels.push_back(text.substr(begin, text.find_last_not_of(kSpace, line_end) + 1 - begin));
    begin = text.find_first_not_of(kSpace, line_end);
  }
  return labels;
}

}  // namespace cudavision
