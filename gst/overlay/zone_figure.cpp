#include "overlay/zone_figure.h"

#include <algorithm>
#include <cmath>

namespace cudavision::overlay {

ZoneFigure::ZoneFigure(const Zone& zone, Size frame) : zone_(&zone) {
  for (const auto& [x, y] : zone.points) {
    corners_.push_back({x * frame.width - 0.5, y * frame.height - 0.5});
  }
  double longest = 0;
  for (std::size_t index = 1; index < corners_.size(); ++index) {
    const Point<double> from = corners_[index - 1];
    const Point<double> to = corners_[index];
    if (const double length = std::hypot(to.x - from.x, to.y - from.y); length > longest) {
      longest = length;
      middle_ = {(from.x + to.x) / 2, (from.y + to.y) / 2};
      forward_ = {(from.y - to.y) / length, (to.x - from.x) / length};
    }
  }
}

Label ZoneFigure::label(Atlas& atlas, bool is_counting) const {
  Label label(atlas, TextSize::kNormal);
  label.add_words(zone_->name);
  if (!zone_->is_closed) {
    label.add_arrow(forward_);
    label.add_number(std::to_string(zone_->forward));
    label.add_arrow({-forward_.x, -forward_.y});
    label.add_number(std::to_string(zone_->backward));
  } else if (is_counting || zone_->entered > 0) {
    label.end_line();
    label.add_number(std::to_string(zone_->inside));
    label.add_words("now,");
    label.add_number(std::to_string(zone_->entered));
    label.add_words("in all");
  }
  return label;
}

Box ZoneFigure::label_anchor() const {
  // Of corners that are about as high, the left one.
  const auto rank = [](Point<double> corner) { return corner.y + corner.x / 8; };
  const Point<double> corner = zone_->is_closed
                                   ? std::ranges::min(corners_, {}, rank)
                                   : std::ranges::min(corners_.front(), corners_.back(), {}, rank);
  const auto x = static_cast<int>(corner.x);
  const auto y = static_cast<int>(corner.y);
  return {x, y, x, y};
}

void ZoneFigure::draw_tint(Drawing& drawing, double opacity, const Drawing::Paint& paint) const {
  if (zone_->is_closed && opacity > 0) {
    drawing.add_polygon(corners_, zone_->inside > 0 ? std::min(2 * opacity, 1.0) : opacity, paint);
  }
}

void ZoneFigure::draw_edges(Drawing& drawing, double width, double arrow_length,
                            const Drawing::Paint& paint) const {
  for (std::size_t index = zone_->is_closed ? 0 : 1; index < corners_.size(); ++index) {
    drawing.add_stroke(index > 0 ? corners_[index - 1] : corners_.back(), corners_[index], width,
                       paint);
  }
  if (!zone_->is_closed) {
    const Point<double> at{middle_.x + forward_.x * arrow_length / 2,
                           middle_.y + forward_.y * arrow_length / 2};
    draw_arrow(drawing, at, forward_, arrow_length, width, paint);
  }
}

}  // namespace cudavision::overlay
