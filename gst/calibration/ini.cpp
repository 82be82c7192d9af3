// The INI of ROS, which is not the usual one: a key is a line of words, and the lines of numbers
// below it are its value. [image] has the size, and each camera has a section.
#include "calibration/document.h"
#include "readers/flaw.h"

namespace cudavision::calibration {
namespace {

// A mistyped number counts too, so that it is reported instead of being taken for a key.
bool starts_value(std::string_view word) {
  return word.find_first_of("0123456789+-.") == 0 || is_same_name(word, "nan") ||
         is_same_name(word, "inf");
}

// Removes the key from the start of a line. A value may follow on that line, after "=" or not.
std::string take_key(std::string_view& line) {
  std::string key;
  for (std::string_view rest = line;; line = rest) {
    const std::string_view word = take_word(rest, " \t=:");
    if (word.empty() || starts_value(word)) {
      break;
    }
    key.append(key.empty() ? "" : " ").append(word);
    if (const std::size_t mark = rest.find_first_not_of(" \t");
        mark != std::string_view::npos && (rest[mark] == '=' || rest[mark] == ':')) {
      line = rest.substr(mark + 1);
      break;
    }
  }
  return key;
}

std::string_view section_name(std::string_view line) {
  const std::size_t start = line.find('[') + 1;
  const std::size_t end = line.find(']');
  if (end == std::string_view::npos) {
    throw Flaw(R"(has the section heading "{:.40}" with no "]". Add it.)", line);
  }
  return line.substr(start, end - start);
}

}  // namespace

void parse_ini(std::string_view text, Document& document) {
  Node* section = &document.root();
  Node* field = nullptr;
  while (!text.empty()) {
    std::string_view line = take_word(text, "\n");
    line = line.substr(0, line.find_first_of("#;"));
    std::string_view words = line;
    if (take_word(words).starts_with('[')) {
      const std::string_view name = section_name(line);
      section =
          is_same_name(name, "image") ? &document.root() : &document.add(document.root(), name);
      field = nullptr;
      continue;
    }
    if (const std::string key = take_key(line); !key.empty()) {
      field = &document.add(*section, key);
    }
    for (std::string_view word = take_word(line); !word.empty(); word = take_word(line)) {
      if (field == nullptr) {
        throw Flaw(R"(has "{:.40}" under no key. Restore the key above it.)", word);
      }
      document.add(*field, "", word);
    }
  }
}

}  // namespace cudavision::calibration
