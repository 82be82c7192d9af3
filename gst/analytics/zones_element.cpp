#include <algorithm>
#include <format>
#include <stdexcept>
#include <utility>

#include "analytics/zone_counter.h"
#include "common/derived.h"
#include "common/errors.h"
#include "element/annotator.h"
#include "element/frame_clock.h"
#include "elements.h"
#include "meta/label_set.h"

namespace cudavision {
namespace {

using counting::Anchor;

struct ZonesSettings : counting::Rules {
  std::string zones;
  std::string lines;
  std::string location;
  std::string classes;
  unsigned shape_sets = 0;  // so that a file is read again when its name is set again
};

class Zones : public WithSettings<Annotator, ZonesSettings> {
 public:
  static constexpr ElementNames kNames{
      "cudazones", "GstCudaZones", "Zones and lines", "Filter/Analyzer/Video",
      "Counts tracked objects that enter zones, stay in them, leave them or cross lines"};

  static GType define_type(const ElementKind& kind) {
    return define_publishing_type(kind, "counts",
                                  "The running counts of each zone and line, in all and by class");
  }

  static void declare(Properties<Settings>& table) {
    table.utf8_text("zones", &Settings::zones,
                    "Points in 0..1, as in \"shelf: 0.1,0.1 0.4,0.1 0.4,0.5; door: ...\"");
    table.count_sets(&Settings::shape_sets);
    table.utf8_text("lines", &Settings::lines,
                    "Two points each, as in \"gate: 0.75,1 0.75,0; ...\"");
    table.count_sets(&Settings::shape_sets);
    table.text("location", &Settings::location, "A YAML or JSON file of zones and lines");
    table.count_sets(&Settings::shape_sets);
    table.text("classes", &Settings::classes, "Labels to count, separated by commas (empty: all)");
    table.choice("anchor", &Settings::anchor,
                 {"GstCudaZonesAnchor",
                  {{Anchor::kBottom, "bottom", "The middle of the box's lower edge"},
                   {Anchor::kCenter, "center", "The middle of the box"}}},
                 "The point of a box that counts");
    table.number("dwell", &Settings::dwell, 0, 1e7,
                 "Seconds in a zone after which there is a dwell event (0: never)");
    table.number("margin", &Settings::margin, 0, 4,
                 "How far an object must get past a line or an edge, as a share of its box's size");
    table.number("patience", &Settings::patience, 0, 1e7,
                 "The most seconds for which a parked object may be hidden before it has left");
  }

  void start() override {
    read_classes();
    read_shapes();
    if (settings().location.empty() && settings().zones.empty() && settings().lines.empty()) {
      post_warning(element(),
                   "There are no zones and no lines, so nothing is counted. Set zones, lines or "
                   "location, or zones=[] for none yet.");
    }
  }

  [[nodiscard]] bool writes_scene() const override { return true; }

  void handle(Scene scene, const FrameTime& time) override {
    if (frame_size().width <= 0 || frame_size().height <= 0) {
      throw std::runtime_error(
          "The caps give no width and height, so the zones cannot be placed. Give cudazones "
          "decoded video.");
    }
    if (const GstClockTime before = clock_.now(); !clock_.advance(time) || clock_.now() < before) {
      counter_.end_all();
    }
    pts_ = time.pts;
    position_ = time.position;
    take_changes();
    const std::vector<Track> tracks = scene.tracks(frame_size());
    check_tracker(scene);
    counter_.follow(
        {sightings_of(tracks, scene), scene.lists_all_tracks(), frame_size(), clock_.now()},
        settings());
    if (!std::exchange(has_met_detectors_, true) || counter_.has_events()) {
      meet_detectors(scene);
    }
    scene.add_events(announce_events());
    scene.add_zones(counter_.zones(), frame_size());
  }

  void break_time() override { end_visits(); }

  void finish() override {
    end_visits();
    if (untracked_frames_ > 0 && !has_met_tracker_) {
      warn_of_no_tracker();
    }
  }

 private:
  void end_visits() {
    counter_.end_all();
    send_events(announce_events());
  }

  void read_classes() {
    if (classes_.update(settings().classes,
                        [](const std::string& text) { return LabelSet(text, "classes"); })) {
      has_met_detectors_ = has_checked_classes_ = false;
    }
  }

  void read_shapes() {
    shape_sets_ = settings().shape_sets;
    NamedShapes shapes;
    if (const UserFile file{"location", settings().location}; !file.path.empty()) {
      if (const std::vector<std::string> unused = shapes.add_file(file); !unused.empty()) {
        post_warning(
            element(),
            file
                .error(std::format(
                    R"(has "{:.40}", which is ignored. It holds only the names and the points of "zones" and "lines".)",
                    unused.front()))
                .what());
      }
    }
    shapes.add_text(ShapeKind::kZone, settings().zones);
    shapes.add_text(ShapeKind::kLine, settings().lines);
    counter_.set_shapes(shapes.all());
    publish(counter_.counts());
    log_decision(element(), std::format("{} zones and lines", shapes.all().size()));
  }

  // A slip in a change must not end a count that has run for days.
  void take_changes() {
    read_classes();
    if (shape_sets_ == settings().shape_sets) {
      return;
    }
    try {
      read_shapes();
    } catch (const std::exception& error) {
      post_warning(element(),
                   std::format("{} The zones and lines stay as they were.", error.what()));
    }
  }

  [[nodiscard]] std::vector<counting::Sighting> sightings_of(const std::vector<Track>& tracks,
                                                             const Scene& scene) const {
    const bool wants_all = classes_->is_empty();
    const std::vector<SceneObject> objects =
        wants_all ? std::vector<SceneObject>() : scene.objects();
    std::vector<counting::Sighting> sightings;
    sightings.reserve(tracks.size());
    for (const Track& track : tracks) {
      sightings.push_back(
          {&track, wants_all || (track.object && classes_->chooses(objects.at(*track.object)))});
    }
    return sightings;
  }

  // Events belong to the stream that the detector names.
  void meet_detectors(const Scene& scene) {
    const std::vector<DetectorResults> detectors = scene.detections();
    const bool is_named = !detectors.empty() && !detectors.front().stream_id.empty();
    stream_id_ = is_named ? detectors.front().stream_id : stream_id_at(element());
    // A classifier's results can choose an object too.
    if (std::exchange(has_checked_classes_, true) || detectors.size() != 1 ||
        !detectors.front().labels || !scene.results().empty()) {
      return;
    }
    if (const auto unknown = classes_->first_missing_from(*detectors.front().labels)) {
      post_warning(
          element(),
          std::format(
              R"(classes holds "{}", which the detector never gives, so none is counted. Check the model's labels.)",
              *unknown));
    }
  }

  // Other people's trackers leave no trace until they have confirmed a track, so this waits.
  void check_tracker(const Scene& scene) {
    constexpr unsigned kEnoughFrames = 30;
    has_met_tracker_ = has_met_tracker_ || scene.has_met_tracker();
    if (!has_met_tracker_ && !has_warned_ &&
        !std::ranges::all_of(scene.objects(), &SceneObject::is_zone) &&
        ++untracked_frames_ == kEnoughFrames) {
      warn_of_no_tracker();
    }
  }

  void warn_of_no_tracker() {
    if (!std::exchange(has_warned_, true)) {
      post_warning(element(),
                   "Objects pass, but no tracker has seen them, so nothing is counted. Put "
                   "cudatrack between the detector and cudazones.");
    }
  }

  // Takes the new events, and tells the application of them.
  std::vector<SceneEvent> announce_events() {
    std::vector<SceneEvent> events = counter_.take_events();
    if (!events.empty()) {
      publish(counter_.counts());
    }
    for (SceneEvent& event : events) {
      event.stream_id = stream_id_;
      log_decision(element(), std::format("{} {}: {} {}", name_of(event.kind), event.zone,
                                          event.label, event.track));
      OwnedStructure fields = event.to_structure(kNames.factory);
      gst_structure_set(fields.get(), "pts", G_TYPE_UINT64, pts_, "position", G_TYPE_UINT64,
                        position_, nullptr);
      gst_element_post_message(element(),
                               gst_message_new_element(GST_OBJECT(element()), fields.release()));
    }
    return events;
  }

  counting::ZoneCounter counter_;
  unsigned shape_sets_ = 0;
  Derived<std::string, LabelSet> classes_;
  FrameClock clock_;
  GstClockTime pts_ = GST_CLOCK_TIME_NONE;  // of the last frame
  GstClockTime position_ = GST_CLOCK_TIME_NONE;
  std::string stream_id_;
  bool has_met_detectors_ = false;
  bool has_checked_classes_ = false;
  bool has_met_tracker_ = false;
  unsigned untracked_frames_ = 0;
  bool has_warned_ = false;
};

}  // namespace

bool register_zones(GstPlugin* plugin) { return register_element<Zones>(plugin); }

}  // namespace cudavision
