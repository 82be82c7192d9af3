#include <nlohmann/json.hpp>

#include <chrono>
#include <cmath>
#include <format>

#include "common/derived.h"
#include "element/annotator.h"
#include "elements.h"
#include "report/changes.h"
#include "report/line_file.h"

namespace cudavision {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kLineVersion = 1;

enum class Emit : std::uint8_t { kAll, kChange };

struct ReportSettings {
  std::string location;
  Emit emit = Emit::kAll;
  double min_duration = 0;  // seconds
};

Json describe_class(const RankedClass& ranked) {
  return {{"class-id", ranked.id >= 0 ? Json(ranked.id) : Json()},
          {"label", ranked.label},
          {"confidence", ranked.confidence}};
}

// Without a result, it says that there is none any more.
Json line_for(const ClassifierResults& found, const ClassResult* result, GstClockTime pts) {
  const auto now = std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now());
  Json line{{"version", kLineVersion},
            {"stream-id", found.stream_id},
            {"pts", GST_CLOCK_TIME_IS_VALID(pts) ? Json(pts) : Json()},
            {"time", std::format("{:%FT%T}Z", now)},
            {"class-id", nullptr},
            {"label", nullptr},
            {"confidence", nullptr},
            {"top-k", Json::array()},
            {"box", nullptr},
            {"carried", found.is_carried},
            {"classifier", found.classifier}};
  if (result != nullptr) {
    line.update(describe_class(result->classes.front()));
    std::ranges::transform(result->classes, std::back_inserter(line["top-k"]), describe_class);
    if (const std::optional<Box>& box = result->box) {
      line["box"] = {{"x", box->left},
                     {"y", box->top},
                     {"width", box->width()},
                     {"height", box->height()},
                     {"label", result->box_label}};
    }
  }
  return line;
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
      "Writes each frame's classes as JSON Lines, and passes the video on"};

  static void declare(Properties<Settings>& table) {
    table.choice("emit", &Settings::emit,
                 {"GstCudaVisionEmit",
                  {{Emit::kAll, "all", "Every result"},
                   {Emit::kChange, "change", "Only when the best label changes"}}},
                 "Which results are written");
    table.number("min-duration", &Settings::min_duration, 0, 86400,
                 "For emit=change: seconds that a new label must last");
    table.text("location", &Settings::location,
               "The file to append to (unset or -: the standard output)");
  }

  void start() override { file(); }

  void break_time() override { changes_.break_time(); }

  void handle(const Scene& scene, GstClockTime pts) override {
    std::vector<ClassifierResults> all = scene.results();
    if (all.empty()) {
      all.push_back(foreign_results(scene, stream_id_at(element())));
    }
    std::string text;
    for (const ClassifierResults& found : all) {
      for (const Json& line : lines_for(found, pts)) {
        text += line.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
      }
    }
    if (!text.empty()) {
      const ObjectRef<GstPad> sink(gst_element_get_static_pad(element(), "sink"));
      file().append(text, [&] { return !gst_pad_is_active(sink.get()); });
    }
  }

 private:
  const LineFile& file() {
    file_.update(settings().location, [&](const std::string& path) {
      log_decision(element(), "destination: " + (path.empty() ? "-" : path));
      return std::make_unique<LineFile>(path);
    });
    return **file_;
  }

  std::vector<Json> lines_for(const ClassifierResults& found, GstClockTime pts) {
    const bool has_pts = GST_CLOCK_TIME_IS_VALID(pts);
    const std::optional<GstClockTime> since =
        changes_.add(found, has_pts ? pts : gst_util_get_timestamp(),
                     std::llround(settings().min_duration * GST_SECOND));
    if (settings().emit == Emit::kChange && !since) {
      return {};
    }
    std::vector<Json> lines(found.results.size());
    std::ranges::transform(found.results, lines.begin(), [&](const ClassResult& result) {
      return line_for(found, &result, pts);
    });
    if (settings().emit == Emit::kChange) {
      if (lines.empty()) {
        lines.push_back(line_for(found, nullptr, pts));
      }
      for (Json& line : lines) {
        line["since"] = has_pts ? Json(since.value_or(pts)) : Json();
      }
    }
    return lines;
  }

  Derived<std::string, std::unique_ptr<LineFile>> file_;
  ChangeDetector changes_;
};

}  // namespace

bool register_report(GstPlugin* plugin) { return register_element<Report>(plugin); }

}  // namespace cudavision
