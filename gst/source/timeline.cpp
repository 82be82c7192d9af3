#include "source/timeline.h"

#include <algorithm>

#include "source/decoding.h"
#include "source/parts.h"

namespace cudavision {
namespace {

// What ffmpeg assumes too.
constexpr int kUnstatedFrameRate = 25;
constexpr gint64 kRounding = GST_USECOND;

// The latest that has come to the pad.
GstSegment segment_at(GstPad* pad) {
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_UNDEFINED);
  if (const MiniRef<GstEvent> event{gst_pad_get_sticky_event(pad, GST_EVENT_SEGMENT, 0)}) {
    gst_event_copy_segment(event.get(), &segment);
  }
  return segment;
}

// In the demuxer's stream time.
struct Span {
  gint64 start = 0;
  gint64 end = 0;
};

// Of a probe's buffer. What is not known is 0.
Span span_of(GstPad* pad, const GstPadProbeInfo& info) {
  const GstSegment segment = segment_at(pad);
  if (segment.format != GST_FORMAT_TIME || !GST_BUFFER_PTS_IS_VALID(info.data)) {
    return {};
  }
  const guint64 start = GST_BUFFER_PTS(info.data) - segment.start + segment.time;
  const guint64 length =
      GST_BUFFER_DURATION_IS_VALID(info.data) ? GST_BUFFER_DURATION(info.data) : 0;
  return {static_cast<gint64>(start), static_cast<gint64>(start + length)};
}

// With B-frames and no edit list, an MP4 starts late, and so runs past the end that qtdemux gives.
void keep_last_frames(GstPad* track) {
  add_probe(track, GST_PAD_PROBE_TYPE_BUFFER, [track](GstPadProbeInfo& first) {
    const GstSegment whole = segment_at(track);
    const gint64 delay = span_of(track, first).start;
    if (delay <= 0 || whole.start != 0 || whole.time != 0 || !GST_CLOCK_TIME_IS_VALID(whole.stop)) {
      return GST_PAD_PROBE_REMOVE;
    }
    add_probe(track, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, [=](GstPadProbeInfo& info) {
      if (GST_EVENT_TYPE(info.data) == GST_EVENT_SEGMENT) {
        GstSegment segment;
        gst_event_copy_segment(GST_PAD_PROBE_INFO_EVENT(&info), &segment);
        segment.stop += segment.stop == whole.stop && segment.rate > 0 ? delay : 0;
        replace_event(info, gst_event_new_segment(&segment));
      }
      return GST_PAD_PROBE_OK;
    });
    gst_pad_push_event(track, gst_event_new_segment(&whole));
    return GST_PAD_PROBE_REMOVE;
  });
}

GstEvent* segment_from(GstClockTime origin, GstEvent* event) {
  GstSegment segment;
  gst_event_copy_segment(event, &segment);
  if (segment.format == GST_FORMAT_TIME) {
    // Stream time cannot be negative, so the segment loses its empty start.
    const GstClockTime empty = origin - std::min(origin, segment.time);
    segment.start = std::min(segment.start + empty, segment.stop);
    segment.position = std::max(segment.position, segment.start);
    segment.base +=
        segment.rate > 0 ? static_cast<guint64>(static_cast<double>(empty) / segment.rate) : 0;
    segment.time = segment.time + empty - origin;
  }
  return gst_event_new_segment(&segment);
}

GstEvent* seek_from(GstClockTime origin, GstEvent* event) {
  double rate = 1;
  GstFormat format = GST_FORMAT_UNDEFINED;
  GstSeekFlags flags = GST_SEEK_FLAG_NONE;
  GstSeekType start_type = GST_SEEK_TYPE_NONE;
  GstSeekType stop_type = GST_SEEK_TYPE_NONE;
  gint64 start = 0;
  gint64 stop = 0;
  gst_event_parse_seek(event, &rate, &format, &flags, &start_type, &start, &stop_type, &stop);
  const auto moved = [&](GstSeekType type, gint64 time) {
    const bool is_a_time = format == GST_FORMAT_TIME && type == GST_SEEK_TYPE_SET && time >= 0;
    return is_a_time ? static_cast<gint64>(std::min<guint64>(time + origin, G_MAXINT64)) : time;
  };
  return gst_event_new_seek(rate, format, flags, start_type, moved(start_type, start), stop_type,
                            moved(stop_type, stop));
}

GstClockTime frame_period_at(GstPad* pad) {
  const MiniRef<GstCaps> caps(gst_pad_get_current_caps(pad));
  int frames = 0;
  int seconds = 1;
  gst_structure_get_fraction(gst_caps_get_structure(caps.get(), 0), "framerate", &frames, &seconds);
  return frames > 0 ? gst_util_uint64_scale_int(GST_SECOND, seconds, frames)
                    : GST_SECOND / kUnstatedFrameRate;
}

// For MJPEG and other streams without a container.
void stamp_where_missing(GstPad* pad) {
  add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER,
            [pad, next = GstClockTime{0}](GstPadProbeInfo& info) mutable {
              const GstClockTime duration = GST_BUFFER_DURATION_IS_VALID(info.data)
                                                ? GST_BUFFER_DURATION(info.data)
                                                : frame_period_at(pad);
              if (!GST_BUFFER_PTS_IS_VALID(info.data)) {
                info.data = gst_buffer_make_writable(GST_PAD_PROBE_INFO_BUFFER(&info));
                GST_BUFFER_PTS(info.data) = next;
                GST_BUFFER_DURATION(info.data) = duration;
              }
              next = GST_BUFFER_PTS(info.data) + duration;
              return GST_PAD_PROBE_OK;
            });
}

}  // namespace

void Timeline::watch_parts(GstElement* decodebin) {
  on_signal<GstBin*, GstElement*>(
      decodebin, "deep-element-added", [this](GstBin*, GstElement* part) {
        const std::string_view type = G_OBJECT_TYPE_NAME(part);
        // nvjpegdec would go by whatever frame rate the driver reports.
        if (is_decoder(part) &&
            std::string_view(GST_OBJECT_NAME(part)).find("jpeg") != std::string_view::npos) {
          stamp_where_missing(pad_of(part, "sink").get());
        }
        if (!is_demuxer(part)) {
          return;
        }
        const bool is_mp4 = type == "GstQTDemux";
        is_matroska_ = type == "GstMatroskaDemux";
        on_signal<GstPad*>(part, "pad-added", [this, is_mp4](GstPad* pad) {
          note_start(pad);
          if (is_mp4 && std::string_view(GST_PAD_NAME(pad)).starts_with("video")) {
            note_cut(pad);
            keep_last_frames(pad);
          }
        });
      });
}

void Timeline::note_start(GstPad* track) {
  add_probe(track, GST_PAD_PROBE_TYPE_BUFFER, [this, track](GstPadProbeInfo& info) {
    const std::string type = media_type(MiniRef<GstCaps>(gst_pad_get_current_caps(track)).get());
    if (type.starts_with("audio/") || type.starts_with("video/") || type.starts_with("image/")) {
      // What an edit list leaves out comes before 0.
      const GstClockTime start = std::max<gint64>(span_of(track, info).start, 0);
      const std::scoped_lock lock(mutex_);
      earliest_ = std::min(earliest_, start);
      lowest_pts_ = std::min(lowest_pts_, GST_BUFFER_PTS(info.data));
    }
    return GST_PAD_PROBE_REMOVE;
  });
}

// An edit list may start in the middle of a frame. Players then start with the next one.
void Timeline::note_cut(GstPad* track) {
  add_probe(track, GST_PAD_PROBE_TYPE_BUFFER, [this, track](GstPadProbeInfo& info) {
    const Span frame = span_of(track, info);
    const std::scoped_lock lock(mutex_);
    if (!origin_ && frame.start < -kRounding && frame.end > kRounding) {
      cut_ = frame.end;
    }
    return origin_ ? GST_PAD_PROBE_REMOVE : GST_PAD_PROBE_OK;
  });
}

GstClockTime Timeline::origin() {
  const std::scoped_lock lock(mutex_);
  if (!origin_) {
    origin_ = cut_.value_or(GST_CLOCK_TIME_IS_VALID(earliest_) ? earliest_ : 0);
  }
  return *origin_;
}

// matroskademux starts its time with the first block that it reads, and corrects that only for
// later frames if the sound turns out to start earlier.
void Timeline::correct_first_segment(GstPad* pad) {
  add_probe(pad, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, [this](GstPadProbeInfo& info) {
    if (GST_EVENT_TYPE(info.data) != GST_EVENT_SEGMENT) {
      return GST_PAD_PROBE_OK;
    }
    GstSegment segment;
    gst_event_copy_segment(GST_PAD_PROBE_INFO_EVENT(&info), &segment);
    if (const std::scoped_lock lock(mutex_); segment.time == 0 && segment.start > lowest_pts_) {
      segment.time = segment.start - lowest_pts_;
      replace_event(info, gst_event_new_segment(&segment));
    }
    return GST_PAD_PROBE_REMOVE;
  });
}

void Timeline::apply_to(GstPad* pad) {
  if (is_matroska_) {
    correct_first_segment(pad);
  }
  add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, [this, pad](GstPadProbeInfo& info) {
    const Span frame = span_of(pad, info);
    const bool is_cut =
        frame.end > frame.start && frame.end <= static_cast<gint64>(origin()) + kRounding;
    return is_cut ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_REMOVE;
  });
  stamp_where_missing(pad);
  add_probe(pad, GST_PAD_PROBE_TYPE_EVENT_BOTH, [this](GstPadProbeInfo& info) {
    const GstEventType type = GST_EVENT_TYPE(info.data);
    if ((type == GST_EVENT_SEGMENT || type == GST_EVENT_SEEK) && origin() != 0) {
      const auto moved = type == GST_EVENT_SEEK ? seek_from : segment_from;
      replace_event(info, moved(origin(), GST_PAD_PROBE_INFO_EVENT(&info)));
    }
    return GST_PAD_PROBE_OK;
  });
}

}  // namespace cudavision
