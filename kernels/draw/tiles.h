// Shapes sorted into the squares of a frame, so that a GPU's block sees only those that reach its
// own.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "draw/shape.h"

namespace cudavision {

inline constexpr int kShapeTileSide = 32;

// Tiles are numbered row by row. Tile t has shapes[members[i]], for i from starts[t] to before
// starts[t + 1], in the order of drawing.
struct TiledShapes {
  const Shape* shapes;
  const std::uint32_t* starts;
  const std::uint32_t* members;
};

class Tiler {
 public:
  // Gives one block of bytes, which holds no address and so can be copied to a GPU.
  std::span<const std::byte> sort(std::span<const Shape> shapes, Size frame);
  // Of the last block, when it is at `copy`.
  [[nodiscard]] TiledShapes view_at(const std::uint8_t* copy) const;

 private:
  // Neighbours in a row of tiles.
  struct Run {
    int shape;
    int first;
    int last;
  };

  std::vector<Run> runs_;
  std::vector<std::uint32_t> words_;
  std::size_t starts_at_ = 0;
  std::size_t members_at_ = 0;
};

}  // namespace cudavision
