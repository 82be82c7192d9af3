#include "report/line_writer.h"

#include <chrono>
#include <format>
#include <span>

#include "report/line_version.h"

namespace cudavision {
namespace {

template <class Value>
std::optional<Value> null_unless(bool is_known, Value value) {
  return is_known ? std::optional(value) : std::nullopt;
}

std::optional<GstClockTime> time_or_null(GstClockTime time) {
  return null_unless(GST_CLOCK_TIME_IS_VALID(time), time);
}

// What stands in a line for a result that has gone.
const Finding& gone_in(const Change* change) {
  static const Finding nothing;
  return change != nullptr && change->before ? *change->before : nothing;
}

}  // namespace

LineWriter::LineWriter(Lines& lines, const FrameTime& time, std::uint64_t frame, Size frame_size)
    : lines_(lines), time_(time), frame_(frame), frame_size_(frame_size) {
  lines.text.clear();
  lines.routine_bytes = 0;
}

void LineWriter::add(const ClassifierResults& source, const ClassResult* result,
                     const Change* change) {
  const Finding& gone = gone_in(change);
  begin("class", source.stream_id);
  if (result != nullptr) {
    add_class(&result->classes.front());
    add_box(result->box, &result->box_label);
  } else {
    add_class(nullptr);
    add_box(gone.box, &gone.box_label);
  }
  json_
      .add_list("top-k", result != nullptr ? result->classes : std::span<const RankedClass>(),
                [&](const RankedClass& ranked) { add_class(&ranked); })
      .add("carried", source.is_carried || (result != nullptr && result->is_carried))
      .add("classifier", source.classifier);
  if (const std::optional<TrackId> track = result != nullptr ? result->track : gone.track) {
    json_.add("track-id", *track);
  }
  add_change(change);
  end(change == nullptr);
}

void LineWriter::add(const DetectorResults& source, const Detection* result, const Change* change) {
  const Finding& gone = gone_in(change);
  begin("object", source.stream_id);
  if (result != nullptr) {
    const double confidence = result->confidence;
    json_.add("class-id", null_unless(result->class_id >= 0, result->class_id))
        .add("label", result->label)
        .add("confidence", null_unless(confidence >= 0 && confidence <= 1, confidence));
  } else {
    add_class(nullptr);
  }
  add_box(result != nullptr ? result->box : gone.box);
  json_.add("track-id", result != nullptr ? result->track : gone.track)
      .add("frame-width", frame_size_.width)
      .add("frame-height", frame_size_.height)
      .add("carried", source.is_carried || (result != nullptr && result->is_carried))
      .add("detector", source.detector);
  add_change(change);
  end(change == nullptr);
}

void LineWriter::add(const SceneEvent& event, const std::optional<std::string>& snapshot) {
  begin("event", event.stream_id);
  json_.add("event", name_of(event.kind))
      .add("zone", event.zone)
      .add("label", event.label)
      .add("track-id", event.track);
  add_box(event.box);
  json_.add("direction", event.direction ? std::optional(name_of(*event.direction)) : std::nullopt)
      .add("duration", event.duration)
      .add("count", event.count)
      .add("snapshot", snapshot);
  end(false);
}

void LineWriter::add(const SourceStatus& status) {
  begin("status", status.stream_id);
  json_.add("state", status.state).add("reason", status.reason);
  end(false);
}

void LineWriter::begin(std::string_view type, const std::string& stream_id) {
  if (now_.empty()) {
    now_ = std::format("{:%FT%T}Z", std::chrono::floor<std::chrono::microseconds>(
                                        std::chrono::system_clock::now()));
  }
  lines_.text += '{';
  json_.add("version", kLineVersion)
      .add("type", type)
      .add("stream-id", stream_id)
      .add("pts", time_or_null(time_.pts))
      .add("position", time_or_null(time_.position))
      .add("frame", frame_)
      .add("time", now_);
}

void LineWriter::add_class(const RankedClass* ranked) {
  if (ranked == nullptr) {
    json_.add("class-id", std::nullopt).add("label", std::nullopt).add("confidence", std::nullopt);
    return;
  }
  json_.add("class-id", null_unless(ranked->id >= 0, ranked->id))
      .add("label", ranked->label)
      .add("confidence", ranked->confidence);
}

void LineWriter::add_box(const std::optional<Box>& box, const std::string* label) {
  if (!box) {
    json_.add("box", std::nullopt);
    return;
  }
  json_.add("box", [&] {
    json_.add("x", box->left).add("y", box->top);
    json_.add("width", box->width()).add("height", box->height());
    if (label != nullptr) {
      json_.add("label", *label);
    }
  });
}

void LineWriter::add_change(const Change* change) {
  if (change != nullptr) {
    json_.add("since", time_or_null(change->since))
        .add("previous-label",
             change->before ? std::optional(change->before->label) : std::nullopt);
  }
}

void LineWriter::end(bool is_routine) {
  lines_.text += "}\n";
  if (is_routine) {
    lines_.routine_bytes = lines_.text.size();
  }
}

}  // namespace cudavision
