#include <nlohmann/json.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <format>
#include <stdexcept>

#include "common/derived.h"
#include "common/errors.h"
#include "element/annotator.h"
#include "elements.h"
#include "report/changes.h"
#include "report/frame_clock.h"
#include "report/line_file.h"
#include "report/line_version.h"

namespace cudavision {
namespace {

using Json = nlohmann::ordered_json;

enum class Emit : std::uint8_t { kAll, kChange };

struct ReportSettings {
  std::string location;
  std::string types = "class,object,event";
  Emit emit = Emit::kAll;
  double min_duration = 0;  // seconds
};

struct LineTypes {
  bool has_class = false;
  bool has_object = false;
};

LineTypes parse_types(const std::string& text) {
  const std::unique_ptr<gchar*, Releaser<g_strfreev>> words(
      g_strsplit_set(text.c_str(), ",+ ", -1));
  LineTypes types;
  bool is_valid = text.find_first_not_of(",+ ") != std::string::npos;
  for (gchar** each = words.get(); *each != nullptr; ++each) {
    const std::string_view word = *each;
    types.has_class |= word == "class";
    types.has_object |= word == "object";
    is_valid &= word.empty() || word == "class" || word == "object" || word == "event";
  }
  if (!is_valid) {
    throw std::invalid_argument(std::format(
        R"(types is "{}", but must list some of class, object and event, as in "class,object".)",
        text));
  }
  return types;
}

Json describe_time(GstClockTime time) {
  return GST_CLOCK_TIME_IS_VALID(time) ? Json(time) : Json();
}

Json describe_id(int class_id) { return class_id >= 0 ? Json(class_id) : Json(); }

Json describe_box(const Sighting& seen) {
  if (!seen.box) {
    return {};
  }
  const Box& box = *seen.box;
  Json keys{{"x", box.left}, {"y", box.top}, {"width", box.width()}, {"height", box.height()}};
  if (seen.box_label) {
    keys["label"] = *seen.box_label;
  }
  return keys;
}

Json describe_class(const RankedClass& ranked) {
  return {{"class-id", describe_id(ranked.id)},
          {"label", ranked.label},
          {"confidence", ranked.confidence}};
}

// What one classifier or detector says of a frame.
struct Statement {
  ChangeDetector::Source source;
  Json blank;                       // the line that says that there is no result any more
  std::vector<Json> results;        // the keys in which each result's line differs from that
  std::vector<Sighting> sightings;  // one for each of those

  void add(Json keys, Sighting seen) {
    keys["box"] = describe_box(seen);
    results.push_back(std::move(keys));
    sightings.push_back(std::move(seen));
  }
};

// `common` has the keys of every line.
Statement statement_of(const ClassifierResults& found, const Json& common) {
  Statement statement{{found.classifier, found.stream_id}, Json::object()};
  statement.blank.update(common);
  statement.blank.update({{"type", "class"},
                          {"stream-id", found.stream_id},
                          {"top-k", Json::array()},
                          {"carried", found.is_carried},
                          {"classifier", found.classifier}});
  for (const ClassResult& result : found.results) {
    Json keys = describe_class(result.classes.front());
    std::ranges::transform(result.classes, std::back_inserter(keys["top-k"]), describe_class);
    statement.add(std::move(keys), {result.classes.front().label, result.box, result.box_label});
  }
  return statement;
}

Statement statement_of(const DetectorResults& found, const Json& common, Size frame) {
  Statement statement{{found.detector, found.stream_id}, Json::object()};
  statement.blank.update(common);
  statement.blank.update({{"type", "object"},
                          {"stream-id", found.stream_id},
                          {"track-id", nullptr},
                          {"frame-width", frame.width},
                          {"frame-height", frame.height},
                          {"carried", found.is_carried},
                          {"detector", found.detector}});
  for (const auto& [box, class_id, label, confidence, track, is_carried] : found.detections) {
    if (!box.is_empty()) {  // as one is that a warp has moved out of the frame
      statement.add(
          {{"class-id", describe_id(class_id)},
           {"label", label},
           {"confidence", confidence >= 0 && confidence <= 1 ? Json(confidence) : Json()}},
          {label, box});
    }
  }
  return statement;
}

Json common_keys(const FrameTime& time, std::uint64_t frame) {
  const auto now = std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now());
  return {{"version", kLineVersion},
          {"type", nullptr},
          {"stream-id", nullptr},
          {"pts", describe_time(time.pts)},
          {"position", describe_time(time.position)},
          {"frame", frame},
          {"time", std::format("{:%FT%T}Z", now)},
          {"class-id", nullptr},
          {"label", nullptr},
          {"confidence", nullptr},
          {"box", nullptr}};
}

// What other classifiers have left, for a buffer that no cudaclassify has seen.
ClassifierResults foreign_results(const Scene& scene, std::string stream_id) {
  ClassifierResults found{.stream_id = std::move(stream_id)};
  for (Ranking& ranking : scene.rankings()) {
    found.results.push_back({std::move(ranking)});
  }
  for (SceneObject& object : scene.objects()) {
    for (Ranking& ranking : object.rankings) {
      found.results.push_back({std::move(ranking), object.box, object.label});
    }
  }
  return found;
}

class Report : public WithSettings<Annotator, ReportSettings> {
 public:
  static constexpr ElementNames kNames{
      "cudareport", "GstCudaReport", "Results as JSON Lines", "Filter/Analyzer/Video",
      "Writes each frame's classes and objects as JSON Lines, and passes the video on"};

  static void declare(Properties<Settings>& table) {
    table.choice("emit", &Settings::emit,
                 {"GstCudaVisionEmit",
                  {{Emit::kAll, "all", "Every result"},
                   {Emit::kChange, "change", "Only when the labels change"}}},
                 "Which results are written");
    table.number("min-duration", &Settings::min_duration, 0, 86400,
                 "For emit=change: seconds that a new label must last");
    table.text("location", &Settings::location,
               "The file to append to (unset or -: the standard output)");
    table.text("types", &Settings::types, "The types of lines to write, separated by commas");
  }

  void start() override {
    types_.update(settings().types, parse_types);
    file();
  }

  void break_time() override { clock_ = {}; }

  void handle(Scene scene, const FrameTime& time) override {
    types_.update(settings().types, parse_types);
    if (!clock_.advance(time)) {
      class_changes_.break_time();
      object_changes_.break_time();
    }
    const Json common = common_keys(time, frames_++);
    std::string text;
    if (types_->has_class) {
      for (const ClassifierResults& found : classes_in(scene)) {
        text += lines_for(statement_of(found, common), class_changes_);
      }
    }
    if (types_->has_object) {
      for (const DetectorResults& found : objects_in(scene)) {
        text += lines_for(statement_of(found, common, frame_size()), object_changes_);
      }
    }
    if (!text.empty()) {
      const ObjectRef<GstPad> sink(gst_element_get_static_pad(element(), "sink"));
      file().append(text, [&] { return !gst_pad_is_active(sink.get()); });
    }
  }

 private:
  LineFile& file() {
    file_.update(settings().location, [&](const std::string& path) {
      log_decision(element(), "destination: " + (path.empty() ? "-" : path));
      return std::make_unique<LineFile>(
          path, [this](const std::string& text) { post_warning(element(), text); });
    });
    return **file_;
  }

  std::vector<ClassifierResults> classes_in(const Scene& scene) {
    std::vector<ClassifierResults> all = scene.results();
    is_classified_ |= !all.empty();
    if (all.empty()) {
      all.push_back(foreign_results(scene, stream_id_at(element())));
      is_classified_ |= !all.back().results.empty();
    }
    return all;
  }

  [[nodiscard]] std::vector<DetectorResults> objects_in(const Scene& scene) const {
    std::vector<DetectorResults> all = scene.detections();
    // The last entry is that of other people's boxes. An empty one tells that they have gone.
    if (all.empty() || !all.back().detector.empty()) {
      all.emplace_back();
    }
    all.back().stream_id = stream_id_at(element());
    // The readers of a pipeline that classifies those boxes take every line for a class.
    if (types_->has_class && is_classified_) {
      all.pop_back();
    }
    return all;
  }

  std::string lines_for(Statement statement, ChangeDetector& changes) const {
    if (settings().emit == Emit::kChange) {
      statement.results = describe_changes(statement, changes);
    } else {
      changes = {};
    }
    std::string text;
    for (const Json& result : statement.results) {
      Json line = statement.blank;
      line.update(result);
      // An element's name need not be UTF-8.
      text += line.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
    }
    return text;
  }

  std::vector<Json> describe_changes(const Statement& statement, ChangeDetector& changes) const {
    std::vector<Json> lines;
    for (const auto& [index, before, since] :
         changes.add(statement.source, statement.sightings, clock_.now(),
                     std::llround(settings().min_duration * GST_SECOND))) {
      Json& keys = lines.emplace_back(index ? statement.results[*index] : Json::object());
      if (!index && before) {
        keys["box"] = describe_box(*before);
      }
      keys["since"] = clock_.is_stamped() ? Json(since) : Json();
      keys["previous-label"] = before ? Json(before->label) : Json();
    }
    return lines;
  }

  Derived<std::string, std::unique_ptr<LineFile>> file_;
  Derived<std::string, LineTypes> types_;
  std::uint64_t frames_ = 0;
  bool is_classified_ = false;
  FrameClock clock_;
  ChangeDetector class_changes_;
  ChangeDetector object_changes_;
};

}  // namespace

bool register_report(GstPlugin* plugin) { return register_element<Report>(plugin); }

}  // namespace cudavision
