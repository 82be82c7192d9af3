// OpenCV's XML, in which an element is a key, and a list is words or elements named "_".
#include <pugixml.hpp>

#include <algorithm>

#include "calibration/document.h"
#include "readers/flaw.h"

namespace cudavision::calibration {
namespace {

void copy_children(const pugi::xml_node& element, Node& to, Document& document) {
  for (const pugi::xml_node& child : element.children()) {
    if (child.type() == pugi::node_element) {
      const std::string_view name = child.name();
      copy_children(child, document.add(to, name == "_" ? "" : name), document);
    } else {
      document.add(to, "", child.value());  // comments can cut the text into several runs
    }
  }
}

}  // namespace

void parse_xml(std::string_view text, Document& document) {
  pugi::xml_document xml;
  const pugi::xml_parse_result result = xml.load_buffer(
      text.data(), text.size(), pugi::parse_default | pugi::parse_trim_pcdata, pugi::encoding_utf8);
  if (!result) {
    throw Flaw("is not valid XML: {}. Mend line {}.", result.description(),
               std::ranges::count(text.substr(0, result.offset), '\n') + 1);
  }
  // OpenCV appends to a file with a second <opencv_storage>.
  for (const pugi::xml_node& storage : xml.children()) {
    copy_children(storage, document.root(), document);
  }
}

}  // namespace cudavision::calibration
