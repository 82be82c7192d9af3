// cudareport. It never looks at pixels, so it takes any buffer and needs none of the filters' base.
#include <gst/base/gstbasetransform.h>
#include <nlohmann/json.hpp>

#include <chrono>
#include <cmath>
#include <format>

#include "common/derived.h"
#include "common/errors.h"
#include "common/object.h"
#include "common/settings.h"
#include "io/events.h"
#include "io/io.h"
#include "io/line_file.h"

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

std::vector<Property> report_properties() {
  using Settings = ReportSettings;
  Properties<Settings> table;
  table.choice("emit", &Settings::emit, "GstCudaVisionEmit",
               {{Emit::kAll, "all", "Every result"},
                {Emit::kChange, "change", "Only when the best label changes"}},
               "Which results are written");
  table.number("min-duration", &Settings::min_duration, 0, 86400,
               "For emit=change: seconds that a new label must last");
  table.text("location", &Settings::location,
             "The file to append to (unset or -: the standard output)");
  return table.all();
}

Json describe_class(const RankedClass& ranked) {
  return {{"class-id", ranked.id >= 0 ? Json(ranked.id) : Json()},
          {"label", ranked.label},
          {"confidence", ranked.confidence}};
}

// Without a result, it says that there is none any more.
Json line_for(const Verdict& verdict, const Result* result, GstClockTime pts) {
  const auto now = std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now());
  Json line{{"version", kLineVersion},
            {"stream-id", verdict.stream_id},
            {"pts", GST_CLOCK_TIME_IS_VALID(pts) ? Json(pts) : Json()},
            {"time", std::format("{:%FT%T}Z", now)},
            {"class-id", nullptr},
            {"label", nullptr},
            {"confidence", nullptr},
            {"top-k", Json::array()},
            {"box", nullptr},
            {"carried", verdict.is_carried},
            {"classifier", verdict.classifier}};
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
Verdict foreign_verdict(GstElement* element, GstBuffer* buffer) {
  Verdict verdict{.stream_id = stream_id_at(element)};
  for (Ranking& ranking : frame_rankings_on(buffer)) {
    verdict.results.push_back({std::move(ranking)});
  }
  for (LabelledBox& found : boxes_on(buffer)) {
    for (Ranking& ranking : found.rankings) {
      verdict.results.push_back({std::move(ranking), found.box, found.label});
    }
  }
  return verdict;
}

class Reporter {
 public:
  explicit Reporter(const std::string& location) { file_for(location); }

  void break_time() { changes_.break_time(); }

  void report(GstElement* element, GstBuffer* buffer, const ReportSettings& settings) {
    std::vector<Verdict> verdicts = verdicts_on(buffer);
    if (verdicts.empty()) {
      verdicts.push_back(foreign_verdict(element, buffer));
    }
    std::string text;
    for (const Verdict& verdict : verdicts) {
      for (const Json& line : lines_for(verdict, GST_BUFFER_PTS(buffer), settings)) {
        text += line.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
      }
    }
    if (!text.empty()) {
      file_for(settings.location).append(text, [pad = GST_BASE_TRANSFORM_SINK_PAD(element)] {
        return !gst_pad_is_active(pad);
      });
    }
  }

 private:
  const LineFile& file_for(const std::string& location) {
    file_.update(location,
                 [](const std::string& path) { return std::make_unique<LineFile>(path); });
    return **file_;
  }

  std::vector<Json> lines_for(const Verdict& verdict, GstClockTime pts,
                              const ReportSettings& settings) {
    const bool has_pts = GST_CLOCK_TIME_IS_VALID(pts);
    const std::optional<GstClockTime> since =
        changes_.add(verdict, has_pts ? pts : gst_util_get_timestamp(),
                     std::llround(settings.min_duration * GST_SECOND));
    if (settings.emit == Emit::kChange && !since) {
      return {};
    }
    std::vector<Json> lines(verdict.results.size());
    std::ranges::transform(verdict.results, lines.begin(),
                           [&](const Result& result) { return line_for(verdict, &result, pts); });
    if (settings.emit == Emit::kChange) {
      if (lines.empty()) {
        lines.push_back(line_for(verdict, nullptr, pts));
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

struct State {
  SharedSettings settings{copy_settings<ReportSettings>};
  std::unique_ptr<Reporter> reporter;  // from start to stop

  [[nodiscard]] auto snapshot() const { return settings.snapshot<ReportSettings>(); }
};

using ReportInstance = Instance<GstBaseTransform, State>;

State& state_of(const void* element) { return ReportInstance::state_of(element); }

GstFlowReturn report_buffer(GstBaseTransform* self, GstBuffer* buffer) {
  State& state = state_of(self);
  if (self->segment.format == GST_FORMAT_TIME && GST_BUFFER_PTS_IS_VALID(buffer)) {
    const GstClockTime time =
        gst_segment_to_stream_time(&self->segment, GST_FORMAT_TIME, GST_BUFFER_PTS(buffer));
    gst_object_sync_values(GST_OBJECT(self), GST_CLOCK_TIME_IS_VALID(time) ? time : 0);
  }
  return reporting_errors(
             self, [&] { state.reporter->report(GST_ELEMENT(self), buffer, *state.snapshot()); })
             ? GST_FLOW_OK
             : GST_FLOW_ERROR;
}

void init_class(gpointer type_class, gpointer /*data*/) {
  GObjectClass* object_class = G_OBJECT_CLASS(type_class);
  object_class->finalize = ReportInstance::finalize<gst_base_transform_get_type>;
  install(object_class, report_properties(),
          [](const void* self) -> auto& { return state_of(self).settings; });

  GstElementClass* element_class = GST_ELEMENT_CLASS(type_class);
  gst_element_class_set_static_metadata(
      element_class, "Results as JSON Lines", "Filter/Analyzer/Video",
      "Writes each frame's classes as JSON Lines, and passes the video on",
      "The cudavision authors");
  gst_element_class_add_pad_template(
      element_class, gst_pad_template_new("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_CAPS_ANY));
  gst_element_class_add_pad_template(
      element_class, gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_CAPS_ANY));

  GstBaseTransformClass* transform_class = GST_BASE_TRANSFORM_CLASS(type_class);
  transform_class->transform_ip = report_buffer;
  transform_class->start = [](GstBaseTransform* self) -> gboolean {
    State& state = state_of(self);
    return reporting_errors(
        self, [&] { state.reporter = std::make_unique<Reporter>(state.snapshot()->location); });
  };
  transform_class->stop = [](GstBaseTransform* self) -> gboolean {
    state_of(self).reporter.reset();
    return TRUE;
  };
  transform_class->sink_event = [](GstBaseTransform* self, GstEvent* event) {
    if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP && state_of(self).reporter) {
      state_of(self).reporter->break_time();
    }
    return GST_BASE_TRANSFORM_CLASS(g_type_class_peek(GST_TYPE_BASE_TRANSFORM))
        ->sink_event(self, event);
  };
}

void init_instance(GTypeInstance* instance, gpointer /*type_class*/) {
  auto* self = reinterpret_cast<ReportInstance*>(instance);
  self->state = new State;
  gst_base_transform_set_passthrough(&self->parent, TRUE);
}

}  // namespace

bool register_report(GstPlugin* plugin) {
  const GType type = g_type_register_static_simple(GST_TYPE_BASE_TRANSFORM, "GstCudaReport",
                                                   sizeof(GstBaseTransformClass), init_class,
                                                   sizeof(ReportInstance), init_instance, {});
  return gst_element_register(plugin, "cudareport", GST_RANK_NONE, type);
}

}  // namespace cudavision
