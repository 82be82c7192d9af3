// Gives every frame a time, also one that has no timestamp.
#pragma once

#include <utility>

#include "element/annotator.h"

namespace cudavision {

class FrameClock {
 public:
  // Returns whether the frame's time can be compared with the times before it.
  bool advance(const FrameTime& frame) {
    const bool had_started = std::exchange(has_started_, true);
    if (GST_CLOCK_TIME_IS_VALID(frame.pts)) {
      now_ = frame.pts;
      unstamped_arrival_ = GST_CLOCK_TIME_NONE;
      return std::exchange(is_stamped_, true);
    }
    // Without a frame rate, only the arrivals tell how long a run of such frames has lasted.
    const GstClockTime arrival = gst_util_get_timestamp();
    const GstClockTime previous = std::exchange(unstamped_arrival_, arrival);
    now_ += frame.duration > 0                  ? frame.duration
            : GST_CLOCK_TIME_IS_VALID(previous) ? arrival - previous
                                                : 0;
    return had_started;
  }

  [[nodiscard]] GstClockTime now() const { return now_; }
  // Whether now() is on the scale of the stream's timestamps.
  [[nodiscard]] bool is_stamped() const { return is_stamped_; }

 private:
  GstClockTime now_ = 0;
  GstClockTime unstamped_arrival_ = GST_CLOCK_TIME_NONE;  // of the last frame, if it was one
  bool has_started_ = false;
  bool is_stamped_ = false;
};

}  // namespace cudavision
