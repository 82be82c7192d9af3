#include "analytics/passage.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace cudavision::counting {
namespace {

// What stays inside for so long without a break has entered, even at a part of the usual depth.
constexpr GstClockTime kSettlingTime = 2 * GST_SECOND;
constexpr double kSettledDepth = 0.25;

}  // namespace

int LinePassage::follow(const Segment& line, const Stride& stride) {
  const double offset = line.offset_of(stride.path.to) / stride.margin;
  if (start_ && line.crossed_by(stride.path)) {
    ++crossings_;
    net_crossings_ += offset > 0 ? 1 : -1;
  }
  latest_ = offset;
  if (start_ && std::abs(offset) < 1) {
    return 0;
  }
  const int direction = end();
  start_ = offset;
  crossings_ = net_crossings_ = 0;
  return direction;
}

int LinePassage::end() const {
  // If it has changed sides around an end of the line, its crossings do not add up to that.
  if (!start_ || *start_ * latest_ >= 0 || net_crossings_ * latest_ <= 0) {
    return 0;
  }
  const bool is_clear_on_both_sides = std::min(std::abs(*start_), std::abs(latest_)) >= 1;
  const bool is_straight = crossings_ == 1 && std::abs(latest_ - *start_) >= 1;
  return is_clear_on_both_sides || is_straight ? (latest_ > 0 ? 1 : -1) : 0;
}

ZonePassage::Outcome ZonePassage::follow(const Outline& zone, const Stride& stride) {
  if (zone.is_far_from(stride.path, stride.margin)) {
    was_inside_ = false;
    return {.leaves = std::exchange(has_entered_, false)};
  }
  const double depth = zone.depth_of(stride.path.to);
  if (!has_entered_) {
    if (!was_inside_) {
      first_inside_ = last_inside_ = stride.now;
    }
    const double enough = std::min(stride.margin, zone.sure_depth());
    const bool has_settled = stride.now - first_inside_ >= kSettlingTime;
    has_entered_ = depth >= enough * (has_settled ? kSettledDepth : 1) ||
                   zone.is_pierced_by(stride.path, enough);
  }
  was_inside_ = depth >= 0;
  if (was_inside_) {
    last_inside_ = stride.now;
  }
  const Outcome outcome{has_entered_, has_entered_ && depth <= -stride.margin};
  has_entered_ &= !outcome.leaves;
  return outcome;
}

}  // namespace cudavision::counting
