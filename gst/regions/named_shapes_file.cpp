// Finds the names and the points in a file's tree. They are then read as a property's are.
#include <format>
#include <stdexcept>

#include "calibration/document.h"
#include "readers/flaw.h"
#include "regions/named_shapes.h"

namespace cudavision {
namespace {

using calibration::Node;

constexpr std::size_t kMostShapeFileBytes = std::size_t{1} << 20;

// The points under `node`, in the form of nested lists.
std::string points_text(const Node& node) {
  const Node* x = calibration::find(node, {"x"});
  const Node* y = calibration::find(node, {"y"});
  if (x != nullptr && y != nullptr && node.children.size() == 2) {
    return std::format("[{},{}]", x->text, y->text);
  }
  if (node.children.empty()) {
    return node.text;
  }
  std::string text;
  for (const Node& child : node.children) {
    if (!child.key.empty()) {
      throw Flaw(R"(has "{:.40}" where points belong. Write them as in [[0.1, 0.1], [0.9, 0.1]].)",
                 child.key);
    }
    text += (text.empty() ? "[" : ",") + points_text(child);
  }
  return text + ']';
}

class ShapeFileReader {
 public:
  explicit ShapeFileReader(NamedShapes& shapes) : shapes_(shapes) {}

  // Returns the keys that it has no use for.
  std::vector<std::string> read(const Node& root) && {
    if (const std::string_view version = calibration::text_under(root, "version");
        !version.empty() && version != "1" && version != "1.0") {
      throw Flaw(R"(has the version "{:.40}", and only 1 is known. Update cudavision.)", version);
    }
    bool has_list = false;
    for (const Node& child : root.children) {
      if (calibration::is_one_of(child.key, {"zones", "lines"})) {
        has_list = true;
        read_list(
            calibration::is_same_name(child.key, "zones") ? ShapeKind::kZone : ShapeKind::kLine,
            child);
      } else if (!calibration::is_same_name(child.key, "version")) {
        unused_.push_back(child.key);
      }
    }
    if (!has_list) {
      throw Flaw(R"(has neither "zones" nor "lines" at its top. Write it as in )"
                 R"({{"lines": {{"gate": [[0.75, 1], [0.75, 0]]}}}}.)");
    }
    return std::move(unused_);
  }

 private:
  // A property's text, a map from names to shapes, or a list of those or of shapes with a `name`.
  void read_list(ShapeKind kind, const Node& list) {
    shapes_.add_text(kind, list.text);
    for (const Node& entry : list.children) {
      if (!entry.key.empty()) {
        read_shape(kind, entry.key, entry);
      } else if (const Node* name = calibration::find(entry, {"name"})) {
        read_shape(kind, name->text, entry);
      } else if (points_in(entry) != nullptr ||
                 (!entry.children.empty() && entry.children.front().key.empty())) {
        read_shape(kind, "", entry);
      } else {
        read_list(kind, entry);
      }
    }
  }

  static const Node* points_in(const Node& shape) {
    return calibration::find(shape, {"points", "polygon", "coordinates"});
  }

  void read_shape(ShapeKind kind, std::string_view name, const Node& shape) {
    const Node* points = points_in(shape);
    if (points == nullptr && calibration::find(shape, {"name"}) != nullptr) {
      throw Flaw(R"(has no "points" for "{:.60}". Give them under that key.)", name);
    }
    shapes_.add(kind, name, points_text(points != nullptr ? *points : shape));
    for (const Node& child : shape.children) {
      if (points != nullptr && &child != points && child.text != name) {
        unused_.push_back(child.key);
      }
    }
  }

  NamedShapes& shapes_;
  std::vector<std::string> unused_;
};

}  // namespace

std::vector<std::string> NamedShapes::add_file(const UserFile& file) {
  const std::string text = file.read_text(kMostShapeFileBytes);
  return blaming(file, [&] {
    calibration::Document document;
    calibration::parse_text(text, document);
    try {
      return ShapeFileReader(*this).read(document.root());
    } catch (const std::invalid_argument& error) {
      throw Flaw("cannot be used. {}", error.what());
    }
  });
}

}  // namespace cudavision
