// A list of shapes for frames of one size and format. Later shapes lie over earlier ones, and any
// may overhang the frame.
#pragma once

#include <span>
#include <vector>

#include "core/image.h"
#include "draw/shape.h"

namespace cudavision {

class Drawing {
 public:
  using Paint = std::array<std::uint16_t, 4>;

  // Empties the list, and keeps its memory.
  void start(const Image& frame);
  // R, G and B are in 0..1.
  [[nodiscard]] Paint paint(const std::array<double, 3>& rgb) const;

  void add_box(const Box& box, const Paint& paint);
  // A smooth line with round ends. Ends that are far outside any frame are moved nearer.
  void add_stroke(Point<double> from, Point<double> to, double width, const Paint& paint);
  // All that it winds around, with hard edges. `opacity` is in 0..1.
  void add_polygon(std::span<const Point<double>> corners, double opacity, const Paint& paint);
  // The glyphs hold a cover for each pixel of `box`, row by row from `offset`.
  void add_text(const Box& box, int offset, const Paint& paint);

  [[nodiscard]] std::span<const Shape> shapes() const { return shapes_; }

 private:
  void add(Shape shape);

  const Image* frame_ = nullptr;
  std::vector<Shape> shapes_;
};

}  // namespace cudavision
