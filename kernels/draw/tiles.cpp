#include "draw/tiles.h"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace cudavision {

std::span<const std::byte> Tiler::sort(std::span<const Shape> shapes, Size frame) {
  const int columns = divide_up(frame.width, kShapeTileSide);
  const int tiles = columns * divide_up(frame.height, kShapeTileSide);
  runs_.clear();
  std::size_t members = 0;
  for (int index = 0; const Shape& shape : shapes) {
    for (int row = shape.bounds.top / kShapeTileSide; row * kShapeTileSide < shape.bounds.bottom;
         ++row) {
      if (const Box box = shape.bounds_in_rows(row * kShapeTileSide, (row + 1) * kShapeTileSide);
          !box.is_empty()) {
        runs_.push_back({index, row * columns + box.left / kShapeTileSide,
                         row * columns + (box.right - 1) / kShapeTileSide});
        members += runs_.back().last - runs_.back().first + 1;
      }
    }
    ++index;
  }

  starts_at_ = shapes.size_bytes() / sizeof(std::uint32_t);
  members_at_ = starts_at_ + tiles + 1;
  words_.resize(members_at_ + members);
  std::ranges::copy(std::as_bytes(shapes), std::as_writable_bytes(std::span(words_)).begin());
  // A counting sort. Each tile is filled from its end, which leaves its start.
  const std::span starts = std::span(words_).subspan(starts_at_, tiles + 1);
  std::ranges::fill(starts, 0);
  for (const Run& run : runs_) {
    for (int tile = run.first; tile <= run.last; ++tile) {
      ++starts[tile];
    }
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (const Run& run : std::views::reverse(runs_)) {
    for (int tile = run.first; tile <= run.last; ++tile) {
      words_[members_at_ + --starts[tile]] = run.shape;
    }
  }
  return std::as_bytes(std::span(words_));
}

TiledShapes Tiler::view_at(const std::uint8_t* copy) const {
  const auto* words = reinterpret_cast<const std::uint32_t*>(copy);
  return {reinterpret_cast<const Shape*>(copy), words + starts_at_, words + members_at_};
}

}  // namespace cudavision
