#include <algorithm>
#include <format>
#include <utility>

#include "analytics/tracker.h"
#include "common/errors.h"
#include "element/annotator.h"
#include "elements.h"

namespace cudavision {
namespace {

// Below this, a detector's boxes are more often noise than objects.
constexpr double kWeakestBox = 0.1;
// Of a stream that has neither timestamps nor a frame rate.
constexpr GstClockTime kAssumedPeriod = GST_SECOND / 25;

class TrackElement : public WithSettings<Annotator, TrackerOptions> {
 public:
  static constexpr ElementNames kNames{"cudatrack", "GstCudaTrack", "Object tracker",
                                       "Filter/Analyzer/Video",
                                       "Gives each object an id that it keeps from frame to frame"};

  static void declare(Properties<Settings>& table) {
    table.number("threshold", &Settings::threshold, 0, 1,
                 "The confidence that starts a track; weaker boxes only continue one");
    table.number("min-age", &Settings::min_age, 0, 3600,
                 "Seconds that an object must be seen for before it gets an id");
    table.number("max-age", &Settings::max_age, 0, 3600,
                 "Seconds that a lost object is remembered");
    table.number("max-still-age", &Settings::max_still_age, 0, 86400,
                 "The most seconds that a lost object is remembered if it had been standing still");
  }

  void start() override { ask_for_weak_boxes(kWeakestBox); }

  [[nodiscard]] bool writes_scene() const override { return true; }

  void break_time() override { start_afresh("a seek"); }

  void handle(Scene scene, const FrameTime& time) override {
    advance_clock(time);
    tracker_.resize(frame_size());
    const TrackerInput input = scene.tracker_input(frame_size());
    const auto objects = std::ranges::count_if(
        input.candidates, [](const auto& candidate) { return candidate.object.has_value(); });
    // Carried boxes that the tracker has not seen yet, as after a seek, are all that it has.
    const bool is_skipped = input.is_skipped && objects_at_last_look_ == objects;
    if (!is_skipped) {
      look(input);
      objects_at_last_look_ = objects;
    }
    has_met_detector_ = has_met_detector_ || scene.has_met_detector();
    scene.add_tracks(tracks_of(input, is_skipped), frame_size());
  }

  // Not sooner, as other people's detectors leave no trace until they find something.
  void finish() override {
    if (has_had_frame_ && !has_met_detector_) {
      post_warning(
          element(),
          "No detector has seen this stream, so there was nothing to track. Put cudadetect "
          "or cudareplay before this element.");
    }
  }

 private:
  void start_afresh(const std::string& cause) {
    log_decision(element(),
                 std::format("ending {} tracks after {}", tracker_.targets().size(), cause));
    tracker_.forget();
    objects_at_last_look_.reset();
  }

  // The tracker's own clock never goes back, so that a video can also play in reverse.
  void advance_clock(const FrameTime& time) {
    const GstClockTime period = time.duration > 0 ? time.duration : kAssumedPeriod;
    const GstClockTime last = std::exchange(last_pts_, time.pts);
    GstClockTimeDiff step = std::exchange(has_had_frame_, true) ? GST_CLOCK_DIFF(0, period) : 0;
    if (GST_CLOCK_TIME_IS_VALID(last) && GST_CLOCK_TIME_IS_VALID(time.pts) && time.pts != last) {
      step = GST_CLOCK_DIFF(last, time.pts);
      const double seconds = static_cast<double>(step) / GST_SECOND;
      const double usual = time.duration > 0 ? 2.5 * static_cast<double>(period) / GST_SECOND : 1;
      if (seconds < -usual || seconds > std::max(usual, settings().max_age)) {
        start_afresh(std::format("a jump of {:.3f} s", seconds));
        step = 0;
      }
    }
    now_ += TrackerTime(std::abs(step));
    stamp_ = GST_CLOCK_TIME_IS_VALID(time.pts) ? time.pts : stamp_ + step;
  }

  void look(const TrackerInput& input) {
    std::vector<FoundBox> sightings;
    sightings.reserve(input.candidates.size());
    for (const auto& [seen, object, detector] : input.candidates) {
      sightings.push_back(
          {seen.box, seen.label, seen.class_id, seen.confidence, !object, detector});
    }
    const TrackId known = tracker_.last_id();
    const int refused = tracker_.look(now_, sightings, settings());
    for (const Target& target : tracker_.targets()) {
      if (target.id > known) {
        log_decision(element(),
                     std::format("track {} starts, as {}", target.id, target.label.text()));
      }
    }
    if (refused > 0 && !std::exchange(has_warned_of_limit_, true)) {
      post_warning(element(),
                   std::format("There are {} tracks, which is the limit, so {} new objects have no "
                               "id. Raise threshold, lower max-age, or detect fewer classes.",
                               Tracker::kMostTracks, refused));
    }
  }

  [[nodiscard]] std::vector<Track> tracks_of(const TrackerInput& input, bool is_skipped) const {
    const auto stamp_of = [&](TrackerTime time) {
      return stamp_ - std::min<GstClockTime>(stamp_, (now_ - time).count());
    };
    std::vector<Track> tracks;
    tracks.reserve(tracker_.targets().size());
    for (const Target& target : tracker_.targets()) {
      if (target.id == 0) {
        continue;
      }
      const bool has_candidate = target.sighting && *target.sighting < std::ssize(input.candidates);
      tracks.push_back(
          {.id = target.id,
           .box = tracker_.box_of(target, now_),
           .class_id = target.label.class_id(),
           .label = target.label.text(),
           .confidence = target.last_confidence,
           .first_seen = stamp_of(target.first_seen),
           .last_seen = stamp_of(target.last_seen),
           .unseen_for = static_cast<GstClockTime>((now_ - target.last_seen).count()),
           .is_predicted = is_skipped || !target.sighting,
           .is_shown = target.is_in_view(now_),
           .object = has_candidate ? input.candidates[*target.sighting].object : std::nullopt,
           .detector = target.detector});
    }
    return tracks;
  }

  Tracker tracker_;
  TrackerTime now_{};
  GstClockTime last_pts_ = GST_CLOCK_TIME_NONE;
  GstClockTime stamp_ = 0;  // now_, on the clock of the timestamps
  std::optional<std::ptrdiff_t> objects_at_last_look_;
  bool has_had_frame_ = false;
  bool has_met_detector_ = false;
  bool has_warned_of_limit_ = false;
};

}  // namespace

bool register_track(GstPlugin* plugin) { return register_element<TrackElement>(plugin); }

}  // namespace cudavision
