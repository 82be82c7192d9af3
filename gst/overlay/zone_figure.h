// A zone or a line of cudazones, as it is drawn.
#pragma once

#include "meta/scene.h"
#include "overlay/label.h"

namespace cudavision::overlay {

class ZoneFigure {
 public:
  ZoneFigure(const Zone& zone, Size frame, const Drawing::Paint& paint);

  [[nodiscard]] const Drawing::Paint& paint() const { return paint_; }

  // Its name and, if it counts anything, its counts.
  [[nodiscard]] Label label(Atlas& atlas, int indent, bool is_counting) const;
  // What that label stands on: its highest corner or end.
  [[nodiscard]] Box label_anchor() const;

  // Twice as strong while something is inside.
  void draw_tint(Drawing& drawing, double opacity) const;
  // On a line, an arrow points forward.
  void draw_edges(Drawing& drawing, double width, double arrow_length) const;

 private:
  // Of a line, as a unit vector.
  [[nodiscard]] Point<double> forward() const;
  void stroke(Drawing& drawing, double width, double arrow_length,
              const Drawing::Paint& paint) const;

  const Zone* zone_;
  Drawing::Paint paint_;
  std::vector<Point<double>> corners_;  // in pixels
};

}  // namespace cudavision::overlay
