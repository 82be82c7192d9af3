#include <algorithm>
#include <format>
#include <utility>

#include "analytics/steady_clock.h"
#include "analytics/tracker.h"
#include "common/errors.h"
#include "element/annotator.h"
#include "elements.h"

namespace cudavision {
namespace {

// Below this, a detector's boxes are more often noise than objects.
constexpr double kWeakestBox = 0.1;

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
    if (const std::optional<double> jump = clock_.advance(time, settings().max_age)) {
      start_afresh(std::format("a jump of {:.3f} s", *jump));
    }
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
    if (clock_.has_started() && !has_met_detector_) {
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

  [[nodiscard]] TrackerTime now() const { return TrackerTime(clock_.now()); }

  void look(const TrackerInput& input) {
    std::vector<FoundBox> sightings;
    sightings.reserve(input.candidates.size());
    for (const auto& [seen, object, detector] : input.candidates) {
      sightings.push_back(
          {seen.box, seen.label, seen.class_id, seen.confidence, !object, detector});
    }
    const TrackId known = tracker_.last_id();
    const int refused = tracker_.look(now(), sightings, settings());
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
    std::vector<Track> tracks;
    tracks.reserve(tracker_.targets().size());
    for (const Target& target : tracker_.targets()) {
      if (target.id == 0) {
        continue;
      }
      const bool has_candidate = target.sighting && *target.sighting < std::ssize(input.candidates);
      tracks.push_back(
          {.id = target.id,
           .box = tracker_.box_of(target, now()),
           .class_id = target.label.class_id(),
           .label = target.label.text(),
           .confidence = target.last_confidence,
           .first_seen = clock_.stamp_of(target.first_seen.count()),
           .last_seen = clock_.stamp_of(target.last_seen.count()),
           .unseen_for = static_cast<GstClockTime>((now() - target.last_seen).count()),
           .is_predicted = is_skipped || !target.sighting,
           .is_shown = target.is_in_view(now()),
           .object = has_candidate ? input.candidates[*target.sighting].object : std::nullopt,
           .detector = target.detector});
    }
    return tracks;
  }

  Tracker tracker_;
  SteadyClock clock_;
  std::optional<std::ptrdiff_t> objects_at_last_look_;
  bool has_met_detector_ = false;
  bool has_warned_of_limit_ = false;
};

}  // namespace

bool register_track(GstPlugin* plugin) { return register_element<TrackElement>(plugin); }

}  // namespace cudavision
