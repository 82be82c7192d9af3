// Makes a recording's stream time what a player shows, which counts from the start of its earliest
// track. Frames keep their timestamps and their running time, and get them if they have none.
#pragma once

#include <gst/gst.h>

#include <atomic>
#include <mutex>
#include <optional>

namespace cudavision {

// It must outlive the streaming on what it is given.
class Timeline {
 public:
  void watch_parts(GstElement* decodebin);
  // For a source pad with decoded frames.
  void apply_to(GstPad* pad);

 private:
  void note_start(GstPad* track);
  void note_cut(GstPad* track);
  void correct_first_segment(GstPad* pad);
  // The demuxer's stream time at which a player starts. Once it has been asked for, it stays.
  GstClockTime origin();

  std::atomic<bool> is_matroska_ = false;
  std::mutex mutex_;
  GstClockTime lowest_pts_ = GST_CLOCK_TIME_NONE;
  GstClockTime earliest_ = GST_CLOCK_TIME_NONE;
  std::optional<GstClockTime> cut_;
  std::optional<GstClockTime> origin_;
};

}  // namespace cudavision
