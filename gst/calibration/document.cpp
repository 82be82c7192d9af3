#include "calibration/document.h"

#include <algorithm>

#include "readers/flaw.h"
#include "readers/regex.h"

namespace cudavision::calibration {
namespace {

constexpr int kMaxDepth = 32;
constexpr std::size_t kMaxNodes = 500'000;

// The first word outside the comments of YAML and INI.
std::string_view first_word(std::string_view text) {
  while (!text.empty()) {
    std::string_view line = take_word(text, "\n");
    const std::string_view word = take_word(line);
    if (!word.empty() && !word.starts_with('#') && !word.starts_with(';')) {
      return word;
    }
  }
  throw Flaw("is empty. Check that it is the right file.");
}

}  // namespace

void parse_text(std::string_view as_saved, Document& document) {
  // Numbers that are pasted from a web page bring no-break spaces with them.
  const std::string text =
      Regex(R"(\xC2\xA0)").replace(Regex(R"(\r\n?)").replace(as_saved, "\n"), " ");
  const std::string_view start = first_word(text);
  if (start.starts_with('<')) {
    parse_xml(text, document);
  } else if (start.starts_with('[') && start.size() > 1 && g_ascii_isalpha(start[1])) {
    parse_ini(text, document);
  } else if (start.starts_with("%YAML:1.0")) {
    // OpenCV's flow maps have no space after the colon.
    parse_yaml(Regex(R"((\w):([\[{]))").replace(text, R"(\1: \2)"), document);
  } else if ((start.starts_with('{') && Regex(R"(^\s*\{\s*['\w])").find(text).empty()) ||
             start.starts_with("//") || start.starts_with("/*")) {
    parse_json(text, document);
  } else {
    parse_yaml(text, document);
  }
}

Node& Document::add(Node& parent, std::string_view key, std::string_view text) {
  if (parent.depth == kMaxDepth) {
    throw Flaw("is nested past the limit of {} levels. Check that it is the right file.",
               kMaxDepth);
  }
  // YAML's aliases can make a short file stand for any amount of either.
  nodes_ += 1;
  bytes_ += key.size() + text.size();
  if (nodes_ > kMaxNodes || bytes_ > kMaxDocumentBytes) {
    throw Flaw("expands past the limit of {} entries or {} MiB. Remove what is not needed.",
               kMaxNodes, kMaxDocumentBytes >> 20);
  }
  Node& node = parent.children.emplace_back();
  node.key = key;
  node.text = text;
  node.depth = parent.depth + 1;
  return node;
}

std::string_view take_word(std::string_view& text, std::string_view separators) {
  text.remove_prefix(std::min(text.find_first_not_of(separators), text.size()));
  const std::string_view word = text.substr(0, text.find_first_of(separators));
  text.remove_prefix(word.size());
  return word;
}

}  // namespace cudavision::calibration
