#include "gather/box_follower.h"

#include <cmath>
#include <utility>

#include "core/image.h"

namespace cudavision {
namespace {

constexpr int kTileSide = 8;

Box pixel_at(Point<int> at) { return {at.x, at.y, at.x + 1, at.y + 1}; }

}  // namespace

Point<int> BoxFollower::pixel_read_for(int x, int y) const {
  const auto nearest = [](double position) {
    constexpr double kFar = kMaxDimension;
    return static_cast<int>(std::floor((position > -kFar ? smaller(position, kFar) : -kFar) + 0.5));
  };
  const Point<double> source = source_of_(x, y);
  return {nearest(source.x), nearest(source.y)};
}

// A tile reaches as far as its corners do, and further in case the map bends or folds within it.
void BoxFollower::make_tiles() {
  const int columns = divide_up(frame_.right, kTileSide);
  const auto corners_at = [&](int y) {
    std::vector<Point<int>> corners;
    for (int column = 0; column <= columns; ++column) {
      corners.push_back(pixel_read_for(smaller(column * kTileSide, frame_.right - 1),
                                       smaller(y, frame_.bottom - 1)));
    }
    return corners;
  };
  std::vector<int> sizes;
  std::vector<Point<int>> below = corners_at(0);
  for (int top = 0; top < frame_.bottom; top += kTileSide) {
    const std::vector<Point<int>> above = std::exchange(below, corners_at(top + kTileSide));
    for (int column = 0; column < columns; ++column) {
      const Box span = hull(hull(pixel_at(above[column]), pixel_at(above[column + 1])),
                            hull(pixel_at(below[column]), pixel_at(below[column + 1])));
      const int left = column * kTileSide;
      tiles_.push_back({intersection({left, top, left + kTileSide, top + kTileSide}, frame_), span,
                        above[column]});
      sizes.push_back(larger(span.width(), span.height()));
    }
  }
  // A fold brings a tile's own corners together, but not those of its neighbours.
  const int last = static_cast<int>(tiles_.size()) - 1;
  for (int index = 0; index <= last; ++index) {
    int margin = 0;
    for (const int step : {-columns, -1, 0, 1, columns}) {
      margin = larger(margin, 1 + sizes[clamped(index + step, 0, last)] / 2);
    }
    Box& reach = tiles_[index].reach;
    reach = {reach.left - margin, reach.top - margin, reach.right + margin, reach.bottom + margin};
  }
}

Box BoxFollower::operator()(const Box& box) {
  const Box visible = intersection(box, frame_);
  if (visible.is_empty()) {
    return box;
  }
  if (tiles_.empty()) {
    make_tiles();
  }
  // The tiles' corners find most of it. Only the pixels around that are looked at one by one.
  Box found;
  std::vector<Box> candidates;
  for (const Tile& tile : tiles_) {
    if (!intersection(tile.reach, visible).is_empty()) {
      candidates.push_back(tile.pixels);
      if (visible.contains(tile.first_source.x, tile.first_source.y)) {
        found = hull(found, pixel_at({tile.pixels.left, tile.pixels.top}));
      }
    }
  }
  for (const Box& pixels : candidates) {
    for (int y = pixels.top; y < pixels.bottom && hull(found, pixels) != found; ++y) {
      for (int x = pixels.left; x < pixels.right; ++x) {
        if (found.contains(x, y)) {
          continue;
        }
        if (const Point<int> source = pixel_read_for(x, y); visible.contains(source.x, source.y)) {
          found = hull(found, pixel_at({x, y}));
        }
      }
    }
  }
  return found == visible ? box : found;
}

}  // namespace cudavision
