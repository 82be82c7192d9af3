// cudareport: its properties, and which of the things that pass it become lines.
#include <cmath>
#include <format>
#include <stdexcept>

#include "common/derived.h"
#include "element/annotator.h"
#include "elements.h"
#include "report/destination.h"
#include "report/line_writer.h"
#include "report/result_lines.h"
#include "report/snapshots.h"

namespace cudavision {
namespace {

enum class Emit : std::uint8_t { kAll, kChange };

struct ReportSettings : DestinationSettings {
  std::string types = "class,object,event";
  std::string snapshots;
  Emit emit = Emit::kAll;
  double min_duration = 0;    // seconds
  double drain_timeout = 10;  // seconds
};

struct LineTypes {
  bool has_class = false;
  bool has_object = false;
  bool has_event = false;
  bool has_status = false;
};

LineTypes parse_types(const std::string& text) {
  const std::unique_ptr<gchar*, Releaser<g_strfreev>> split(
      g_strsplit_set(text.c_str(), ",+ ", -1));
  std::set<std::string_view> words(split.get(), split.get() + g_strv_length(split.get()));
  words.erase("");
  const bool is_empty = words.empty();
  const auto take = [&](const char* word) { return words.erase(word) > 0; };
  const LineTypes types{take("class"), take("object"), take("event"), take("status")};
  if (is_empty || !words.empty()) {
    throw std::invalid_argument(std::format(
        R"(types is "{}", but must list some of class, object, event and status, as in "{}".)",
        text, "class,object"));
  }
  return types;
}

class Report : public WithSettings<Annotator, ReportSettings> {
 public:
  static constexpr ElementNames kNames{
      "cudareport", "GstCudaReport", "Results as JSON Lines", "Filter/Analyzer/Video",
      "Writes classes, objects and events as JSON Lines to a file, an MQTT broker or a webhook"};

  static void declare(Properties<Settings>& table) {
    table.choice("emit", &Settings::emit,
                 {"GstCudaVisionEmit",
                  {{Emit::kAll, "all", "Every result"},
                   {Emit::kChange, "change", "Only when the labels change"}}},
                 "Which results are written");
    table.number("min-duration", &Settings::min_duration, 0, 86400,
                 "For emit=change: seconds that a new label must last");
    table.text("location", &Settings::location,
               "A file to append to, mqtt[s]://host/topic or http[s]://host/path (unset or -: the "
               "standard output)");
    table.text("types", &Settings::types,
               "The types of lines to write, of class, object, event and status, with commas");
    table.text("snapshots", &Settings::snapshots, "A folder that gets a JPEG file for each event");
    table.text("password-file", &Settings::password_file,
               "A file with the password of the user in location, or with a webhook's token");
    table.text("tls-ca-file", &Settings::tls_ca_file,
               "A PEM file with the certificate of the receiver's authority (unset: the system's)");
    table.number("queue-bytes", &Settings::queue_bytes, 1024, 1 << 30,
                 "The most bytes of lines that wait for a broker or a webhook");
    table.number("post-lines", &Settings::post_lines, 1, 1000,
                 "The most lines in a POST (1: each is sent as application/json)");
    table.number("drain-timeout", &Settings::drain_timeout, 0, 86400,
                 "Seconds that the end of the stream waits for lines to be delivered");
  }

  void start() override {
    types();
    snapshots();
    destination();
  }

  void break_time() override { results_.break_time(); }

  void handle(Scene scene, const FrameTime& time) override {
    const LineTypes& chosen = types();
    LineWriter writer(lines_, time, frames_++, frame_size());
    ResultLines::Choice choice{element(), frame_size(), chosen.has_class, chosen.has_object};
    if (settings().emit == Emit::kChange) {
      choice.least_duration = std::llround(settings().min_duration * GST_SECOND);
    }
    results_.write(scene, time, choice, writer);
    if (Snapshots* folder = snapshots()) {
      folder->set_frame(scene.buffer(), frame_caps());
    }
    add_events(scene.events(), writer);
    send();
  }

  void handle_events(const std::vector<SceneEvent>& events, const FrameTime& time) override {
    LineWriter writer(lines_, time, std::max<std::uint64_t>(frames_, 1) - 1, frame_size());
    add_events(events, writer);
    send();
  }

  void handle_status(const SourceStatus& status) override {
    if (types().has_status) {
      LineWriter(lines_, {GST_CLOCK_TIME_NONE, GST_CLOCK_TIME_NONE}, frames_, {}).add(status);
      send();
    }
  }

  void finish() override { (*destination_)->drain(settings().drain_timeout); }

 private:
  const LineTypes& types() {
    types_.update(settings().types, parse_types);
    return *types_;
  }

  Destination& destination() {
    destination_.update(settings(), [&](const DestinationSettings& wanted) {
      return open_destination(element(), wanted);
    });
    return **destination_;
  }

  Snapshots* snapshots() {
    snapshots_.update(settings().snapshots, [&](const std::string& folder) {
      if (!folder.empty() && !types().has_event) {
        throw std::invalid_argument("snapshots are taken of events, so add event to types.");
      }
      return folder.empty() ? nullptr : std::make_unique<Snapshots>(element(), folder);
    });
    return snapshots_->get();
  }

  void add_events(const std::vector<SceneEvent>& events, LineWriter& writer) {
    if (!types().has_event) {
      return;
    }
    Snapshots* folder = snapshots_->get();
    for (const SceneEvent& event : events) {
      writer.add(event, folder != nullptr ? folder->save({event.stream_id, event.zone,
                                                          name_of(event.kind), event.track})
                                          : std::nullopt);
    }
  }

  void send() {
    if (!lines_.text.empty()) {
      destination().take(lines_);
    }
  }

  Derived<DestinationSettings, std::unique_ptr<Destination>> destination_;
  Derived<std::string, LineTypes> types_;
  Derived<std::string, std::unique_ptr<Snapshots>> snapshots_;
  ResultLines results_;
  Lines lines_;
  std::uint64_t frames_ = 0;
};

}  // namespace

bool register_report(GstPlugin* plugin) { return register_element<Report>(plugin); }

}  // namespace cudavision
