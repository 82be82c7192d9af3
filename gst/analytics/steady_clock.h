// A stream's time, on a clock that never goes back. A camera's timestamps can stumble, and a video
// can play in reverse.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <optional>
#include <utility>

#include "element/annotator.h"

namespace cudavision {

class SteadyClock {
 public:
  // If the timestamps jump back, or on by more than `longest_gap` seconds, no time passes, and this
  // returns the jump in seconds.
  std::optional<double> advance(const FrameTime& time,
                                double longest_gap = std::numeric_limits<double>::infinity()) {
    const GstClockTime period = time.duration > 0 ? time.duration : kAssumedPeriod;
    const GstClockTime last = std::exchange(last_pts_, time.pts);
    GstClockTimeDiff step = std::exchange(has_started_, true) ? GST_CLOCK_DIFF(0, period) : 0;
    if (GST_CLOCK_TIME_IS_VALID(last) && GST_CLOCK_TIME_IS_VALID(time.pts) && time.pts != last) {
      step = GST_CLOCK_DIFF(last, time.pts);
      const double seconds = static_cast<double>(step) / GST_SECOND;
      const double usual = time.duration > 0 ? 2.5 * static_cast<double>(period) / GST_SECOND : 1;
      if (seconds < -usual || seconds > std::max(usual, longest_gap)) {
        stamp_ = time.pts;
        return seconds;
      }
    }
    now_ += std::abs(step);
    stamp_ = GST_CLOCK_TIME_IS_VALID(time.pts) ? time.pts : stamp_ + step;
    return std::nullopt;
  }

  [[nodiscard]] bool has_started() const { return has_started_; }
  [[nodiscard]] GstClockTime now() const { return now_; }
  // An earlier now(), on the clock of the timestamps.
  [[nodiscard]] GstClockTime stamp_of(GstClockTime then) const {
    return stamp_ - std::min(stamp_, now_ - then);
  }

 private:
  // Of a stream that has neither timestamps nor a frame rate.
  static constexpr GstClockTime kAssumedPeriod = GST_SECOND / 25;

  GstClockTime now_ = 0;
  GstClockTime stamp_ = 0;
  GstClockTime last_pts_ = GST_CLOCK_TIME_NONE;
  bool has_started_ = false;
};

}  // namespace cudavision
