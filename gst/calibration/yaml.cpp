// Takes yaml-cpp's events instead of its tree, so that the limits apply while the file is read.
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <map>
#include <optional>
#include <sstream>
#include <utility>
#include <vector>

#include "calibration/document.h"
#include "readers/flaw.h"

namespace cudavision::calibration {
namespace {

using YAML::anchor_t;
using YAML::Mark;

class YamlBuilder : public YAML::EventHandler {
 public:
  explicit YamlBuilder(Document& document) : document_(document) {}

  void OnDocumentStart(const Mark& mark) override {
    // At a stray comma, yaml-cpp starts one empty document after another.
    if (std::exchange(document_start_, mark.pos) == mark.pos) {
      throw YAML::ParserException(mark, "unexpected character");
    }
    anchors_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const Mark& mark, anchor_t anchor) override { OnScalar(mark, "", anchor, ""); }

  void OnScalar(const Mark& /*mark*/, const std::string& /*tag*/, anchor_t anchor,
                const std::string& text) override {
    if (!open_.empty() && open_.back().is_map && !key_) {
      key_ = text;
    } else {
      anchors_[anchor] = &add(text);
    }
  }

  void OnAlias(const Mark& mark, anchor_t anchor) override {
    const auto original = anchors_.find(anchor);
    if (original == anchors_.end()) {
      throw YAML::ParserException(mark, "an alias must refer to a complete value");
    }
    copy_children(*original->second, add(original->second->text));
  }

  void OnSequenceStart(const Mark& /*mark*/, const std::string& /*tag*/, anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(anchor, false);
  }
  void OnMapStart(const Mark& /*mark*/, const std::string& /*tag*/, anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(anchor, true);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Collection {
    Node* node;
    anchor_t anchor;
    bool is_map;
  };

  Node& add(std::string_view text) {
    return document_.add(open_.empty() ? document_.root() : *open_.back().node,
                         std::exchange(key_, std::nullopt).value_or(""), text);
  }

  // All documents share the root: OpenCV appends to a file by starting another.
  void open(anchor_t anchor, bool is_map) {
    open_.push_back({open_.empty() ? &document_.root() : &add(""), anchor, is_map});
  }

  void close() {
    anchors_[open_.back().anchor] = open_.back().node;
    open_.pop_back();
  }

  void copy_children(const Node& from, Node& to) {
    for (const Node& child : from.children) {
      copy_children(child, document_.add(to, child.key, child.text));
    }
  }

  Document& document_;
  std::vector<Collection> open_;
  std::optional<std::string> key_;  // of the value that comes next
  std::map<anchor_t, const Node*> anchors_;
  int document_start_ = -1;
};

}  // namespace

void parse_yaml(std::string_view text, Document& document) {
  std::istringstream stream{std::string(text)};
  YamlBuilder builder(document);
  try {
    for (YAML::Parser parser(stream); parser.HandleNextDocument(builder);) {
    }
  } catch (const YAML::Exception& error) {
    const bool has_tabs = text.find("\n\t") != std::string_view::npos;
    throw Flaw("is not valid YAML: {:.200}. Mend line {}{}.", error.msg, error.mark.line + 1,
               has_tabs ? ", and indent with spaces instead of tabs" : "");
  }
}

}  // namespace cudavision::calibration
