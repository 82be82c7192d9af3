// Finds where a geometric operation has taken a box, from its map alone: as the bounds of the
// output pixels that were read from inside the box. No map needs an inverse for that.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "core/geometry.h"

namespace cudavision {

class BoxFollower {
 public:
  using SourceOf = std::function<Point<double>(int x, int y)>;

  BoxFollower(int width, int height, SourceOf source_of)
      : frame_{0, 0, width, height}, source_of_(std::move(source_of)) {}

  // A box that did not move comes back as it is, overhang included, and one that no longer shows
  // comes back empty.
  [[nodiscard]] Box operator()(const Box& box);

 private:
  // A square of the output, and about where it was read from.
  struct Tile {
    Box pixels;
    Box reach;
    Point<int> first_source;
  };

  [[nodiscard]] Point<int> pixel_read_for(int x, int y) const;
  void make_tiles();

  Box frame_;
  SourceOf source_of_;
  std::vector<Tile> tiles_;  // made for the first box
};

}  // namespace cudavision
