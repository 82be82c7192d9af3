#include "readers/labels.h"

#include <algorithm>
#include <format>

#include "readers/label_forms.h"

namespace cudavision {

std::vector<std::string> label_forms::in_order(std::vector<Indexed> entries, const UserFile& file) {
  std::ranges::sort(entries, {}, &Indexed::index);
  const std::size_t first = !entries.empty() && entries[0].index == 1 ? 1 : 0;
  Labels labels;
  for (auto& [index, name] : entries) {
    if (const std::size_t next = first + labels.size(); index != next) {
      throw file.error(
          index < next
              ? std::format("has two labels for the index {}. Remove one.", index)
              : std::format("has no label for the index {}. Number them from 0 or from 1 with no "
                            "gaps, and name any output that is unused.",
                            next));
    }
    labels.push_back(std::move(name));
  }
  return labels;
}

std::vector<std::string> read_labels(const std::string& path) {
  constexpr std::size_t kMaxBytes = std::size_t{16} << 20;
  constexpr std::string_view kRemedy = "Give a text file with one label on each line.";
  const UserFile file{"labels", path};
  std::vector<std::string> labels = parse_labels(file.as_text(file.read(kMaxBytes), kRemedy), file);
  if (labels.empty()) {
    throw file.error(std::format("is empty: it has no labels. {}", kRemedy));
  }
  return labels;
}

std::vector<std::string> parse_labels(const std::string& text, const UserFile& file) {
  return label_forms::is_tree(text) ? label_forms::from_tree(text, file)
                                    : label_forms::from_lines(text, file);
}

}  // namespace cudavision
