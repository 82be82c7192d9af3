#include "overlay/zone_figure.h"

#include <algorithm>
#include <cmath>

#include "overlay/palette.h"

namespace cudavision::overlay {

ZoneFigure::ZoneFigure(const Zone& zone, Size frame, const Drawing::Paint& paint)
    : zone_(&zone), paint_(paint) {
  for (const auto& [x, y] : zone.points) {
    corners_.push_back({x * frame.width - 0.5, y * frame.height - 0.5});
  }
}

Point<double> ZoneFigure::forward() const {
  const Point<double> from = corners_.front();
  const Point<double> to = corners_.back();
  const double angle = std::atan2(to.y - from.y, to.x - from.x);
  return {-std::sin(angle), std::cos(angle)};
}

Label ZoneFigure::label(Atlas& atlas, int indent, bool is_counting) const {
  Label label(atlas, TextSize::kNormal, indent);
  label.add_words(zone_->name);
  if (!zone_->is_closed) {
    const Point<double> way = forward();
    label.add_arrow(way);
    label.add_number(std::to_string(zone_->forward));
    label.add_arrow({-way.x, -way.y});
    label.add_number(std::to_string(zone_->backward));
    return label;
  }
  label.end_heading();
  if (is_counting || zone_->entered > 0) {
    label.add_number(std::to_string(zone_->inside));
    label.add_words("inside,");
    label.add_number(std::to_string(zone_->entered));
    label.add_words("entered");
  }
  return label;
}

Box ZoneFigure::label_anchor() const {
  // Of corners that are about as high, the left one.
  const auto rank = [](Point<double> corner) { return corner.y + corner.x / 8; };
  const Point<double> corner = std::ranges::min(corners_, {}, rank);
  const auto x = static_cast<int>(corner.x);
  const auto y = static_cast<int>(corner.y);
  return {x, y, x, y};
}

void ZoneFigure::draw_tint(Drawing& drawing, double opacity) const {
  if (zone_->is_closed && opacity > 0) {
    drawing.add_polygon(corners_, zone_->inside > 0 ? std::min(2 * opacity, 1.0) : opacity, paint_);
  }
}

void ZoneFigure::draw_edges(Drawing& drawing, double width, double arrow_length) const {
  // A dark rim sets it off from any background.
  stroke(drawing, 1.5 * width + 1, arrow_length, drawing.paint(kBlack));
  stroke(drawing, width, arrow_length, paint_);
}

void ZoneFigure::stroke(Drawing& drawing, double width, double arrow_length,
                        const Drawing::Paint& paint) const {
  for (std::size_t index = zone_->is_closed ? 0 : 1; index < corners_.size(); ++index) {
    drawing.add_stroke(index > 0 ? corners_[index - 1] : corners_.back(), corners_[index], width,
                       paint);
  }
  if (!zone_->is_closed) {
    const Point<double> way = forward();
    const Point<double> at{(corners_.front().x + corners_.back().x + way.x * arrow_length) / 2,
                           (corners_.front().y + corners_.back().y + way.y * arrow_length) / 2};
    draw_arrow(drawing, at, way, arrow_length, width, paint);
  }
}

}  // namespace cudavision::overlay
