// The zones and the lines that users give cudazones, in its properties or in a file.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "readers/user_file.h"
#include "regions/polygons.h"

namespace cudavision {

enum class ShapeKind : std::uint8_t { kZone, kLine };

struct NamedShape {
  ShapeKind kind;
  std::string name;
  Polygon points;  // a line has two
};

// What adds to it throws std::invalid_argument, with the name of the shape that is at fault.
class NamedShapes {
 public:
  void add(ShapeKind kind, std::string_view name, std::string_view points);
  // "shelf: 0.1,0.1 0.4,0.1 0.4,0.5; door: ...". "" and "[]" hold none.
  void add_text(ShapeKind kind, std::string_view text);
  // YAML or JSON. Throws a FileError instead, and returns the keys that it has no use for.
  std::vector<std::string> add_file(const UserFile& file);

  [[nodiscard]] const std::vector<NamedShape>& all() const { return all_; }

 private:
  std::vector<NamedShape> all_;
};

}  // namespace cudavision
