// A zone or a line of cudazones, as it is drawn.
#pragma once

#include "meta/scene.h"
#include "overlay/label.h"

namespace cudavision::overlay {

class ZoneFigure {
 public:
  ZoneFigure(const Zone& zone, Size frame);

  // Its name and, if it counts anything, its counts.
  [[nodiscard]] Label label(Atlas& atlas, bool is_counting) const;
  // What that label stands on: a zone's highest corner, or a line's higher end.
  [[nodiscard]] Box label_anchor() const;

  // Twice as strong while something is inside.
  void draw_tint(Drawing& drawing, double opacity, const Drawing::Paint& paint) const;
  // On a line, an arrow points forward.
  void draw_edges(Drawing& drawing, double width, double arrow_length,
                  const Drawing::Paint& paint) const;

 private:
  const Zone* zone_;
  std::vector<Point<double>> corners_;  // in pixels
  Point<double> middle_{};              // of the longest stretch
  Point<double> forward_{1, 0};         // across that
};

}  // namespace cudavision::overlay
