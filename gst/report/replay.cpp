#include <algorithm>
#include <format>
#include <span>
#include <stdexcept>
#include <utility>

#include "common/derived.h"
#include "common/errors.h"
#include "element/annotator.h"
#include "elements.h"
#include "report/saved_objects.h"

namespace cudavision {
namespace {

// GstAnalytics takes a byte for every pair of a frame's boxes.
constexpr std::size_t kMostObjects = 10000;

struct ReplaySettings {
  std::string location;
  std::string stream_id;
};

double seconds(GstClockTime time) { return static_cast<double>(time) / GST_SECOND; }

// Where the lines are of several saved frames, only the nearest frame counts, or each object would
// come twice. Lines that name no frame all count.
DetectorResults results_for(GstClockTime position, std::span<const SavedObject> near) {
  const auto nearest = std::ranges::min_element(near, {}, [&](const SavedObject& saved) {
    return std::pair(!saved.frame,
                     std::max(saved.position, position) - std::min(saved.position, position));
  });
  DetectorResults results{.is_carried = !near.empty()};
  for (const SavedObject& saved : near) {
    if (!saved.frame || saved.frame == nearest->frame || saved.position == nearest->position) {
      results.detections.push_back(saved.detection);
      results.is_carried &= saved.detection.is_carried;
    }
  }
  return results;
}

class Replay : public WithSettings<Annotator, ReplaySettings> {
 public:
  static constexpr ElementNames kNames{
      "cudareplay", "GstCudaReplay", "Saved objects", "Filter/Analyzer/Video",
      "Puts the objects that cudareport has saved back on their frames"};

  static void declare(Properties<Settings>& table) {
    table.text("location", &Settings::location, "A file of cudareport's lines");
    table.utf8_text("stream-id", &Settings::stream_id,
                    "The stream whose lines are used, if the file has several");
  }

  void start() override { read_file(); }

  [[nodiscard]] bool writes_scene() const override { return true; }

  void break_time() override { has_skipped_ = true; }

  void handle(Scene scene, const FrameTime& time) override {
    has_skipped_ |= read_file();
    if (!GST_CLOCK_TIME_IS_VALID(time.position)) {
      throw std::runtime_error(
          "A frame has no timestamp, so its boxes cannot be found. Put the video in a container "
          "such as MP4, or give its source a frame rate.");
    }
    const std::span<const SavedObject> near = take_objects_near(time);
    std::ranges::for_each(near, [&](const SavedObject& saved) { check_size(saved.frame_size); });
    DetectorResults results = results_for(time.position, near);
    if (results.detections.size() > kMostObjects) {
      throw file().error(std::format(
          "has {} objects for the frame at {:.3f} s, and the limit is {}. Check their `position`.",
          results.detections.size(), seconds(time.position), kMostObjects));
    }
    results.detector = GST_ELEMENT_NAME(element());
    results.stream_id = saved_->stream_id.empty() ? stream_id_at(element()) : saved_->stream_id;
    scene.add_detections(std::move(results));
  }

  // Lines that are left over suggest another video, or another cut of it.
  void finish() override {
    const auto missed = std::ranges::count(has_met_frame_, false);
    if (missed > 0 && (!has_skipped_ || missed == std::ssize(has_met_frame_))) {
      const auto first = std::ranges::find(has_met_frame_, false) - has_met_frame_.begin();
      warn(
          std::format("has objects that fit no frame: {} of {}, the first at {:.3f} s. Check that "
                      "it was saved from this video.",
                      missed, has_met_frame_.size(), seconds(saved_->objects[first].position)));
    }
  }

 private:
  [[nodiscard]] UserFile file() const { return {"location", settings().location}; }

  void warn(const std::string& problem) const {
    post_warning(element(), file().error(problem).what());
  }

  void check_size(Size saved) const {
    if (const Size own = frame_size();
        saved.width > 0 && saved.height > 0 && own.width > 0 && saved != own) {
      throw file().error(std::format(
          "was saved from frames of {}x{}, and these are {}x{}, so its boxes would be misplaced. "
          "Decode, rotate and scale the video as when it was saved.",
          saved.width, saved.height, own.width, own.height));
    }
  }

  // Returns whether it was a new one.
  bool read_file() {
    return saved_.update({settings().location, settings().stream_id}, [&](const auto& /*source*/) {
      if (settings().location.empty()) {
        throw std::invalid_argument(
            "There is nothing to replay. Set location to a file of "
            "cudareport's lines.");
      }
      SavedObjects saved = read_saved_objects(file(), settings().stream_id);
      log_decision(element(),
                   std::format("{} objects from {}", saved.objects.size(), settings().location));
      for (const std::string& warning : saved.warnings) {
        post_warning(element(), warning);
      }
      has_met_frame_.assign(saved.objects.size(), false);
      has_warned_of_rate_ = false;
      return saved;
    });
  }

  // Those within half a frame. Where that is not known, it allows for a container's rounding.
  std::span<const SavedObject> take_objects_near(const FrameTime& time) {
    const GstClockTime reach = time.duration > 0 ? (time.duration + 1) / 2 : GST_MSECOND;
    const std::vector<SavedObject>& all = saved_->objects;
    const auto first_from = [&](GstClockTime position) {
      return std::ranges::lower_bound(all, position, {}, &SavedObject::position);
    };
    const auto begin = first_from(time.position - std::min(time.position, reach));
    const auto end = first_from(time.position + reach);
    std::fill_n(has_met_frame_.begin() + (begin - all.begin()), end - begin, true);
    if (begin == end && begin != all.begin() && end != all.end()) {
      notice_extra_frame(*std::prev(begin), *end, time.position);
    }
    return {begin, end};
  }

  // No detector has seen a frame that lies between two which followed each other.
  void notice_extra_frame(const SavedObject& before, const SavedObject& after,
                          GstClockTime position) {
    if (before.frame && after.frame == *before.frame + 1 &&
        !std::exchange(has_warned_of_rate_, true)) {
      warn(
          std::format("was saved from fewer frames than this video has, so some get no boxes, the "
                      "first at {:.3f} s. Use the same video at the same frame rate.",
                      seconds(position)));
    }
  }

  Derived<std::pair<std::string, std::string>, SavedObjects> saved_;
  std::vector<bool> has_met_frame_;  // for each of the saved objects
  bool has_skipped_ = false;         // a part of the video, as by a seek
  bool has_warned_of_rate_ = false;
};

}  // namespace

bool register_replay(GstPlugin* plugin) { return register_element<Replay>(plugin); }

}  // namespace cudavision
