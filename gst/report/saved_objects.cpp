#include "report/saved_objects.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <format>
#include <map>
#include <set>
#include <utility>

#include "report/line_version.h"

namespace cudavision {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t kMostFileBytes = std::size_t{1} << 30U;
constexpr double kMostPixels = 1e6;
constexpr double kMostNanoseconds = 9e18;

// Completes "Line 7 ...", with the cause and the remedy.
struct BadLine : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Null if the key is missing.
const Json& value_of(const Json& object, const char* key) {
  static const Json kNull;
  const auto found = object.find(key);
  return found != object.end() ? *found : kNull;
}

BadLine bad_value(const Json& object, const char* key, const char* wanted) {
  const Json& value = value_of(object, key);
  if (value.is_null()) {
    return BadLine{std::format("has no `{}`. It must be {}.", key, wanted)};
  }
  constexpr int kMostShown = 60;
  const std::string shown = value.is_structured() ? std::format("an {}", value.type_name())
                                                  : value.dump(-1, ' ', true).substr(0, kMostShown);
  return BadLine{std::format("has {} as its `{}`. It must be {}.", shown, key, wanted)};
}

double number_at(const Json& object, const char* key, double least, double most,
                 const char* wanted) {
  const Json& value = value_of(object, key);
  if (!value.is_number() || value.get<double>() < least || value.get<double>() > most) {
    throw bad_value(object, key, wanted);
  }
  return value.get<double>();
}

// Tables save a column that has gaps as 3.0, so that counts as whole.
std::optional<std::int64_t> count_at(const Json& line, const char* key, double most) {
  constexpr const char* kWanted = "a whole number from 0, or null";
  if (value_of(line, key).is_null()) {
    return std::nullopt;
  }
  const double number = number_at(line, key, 0, most, kWanted);
  if (number != std::floor(number)) {
    throw bad_value(line, key, kWanted);
  }
  return static_cast<std::int64_t>(number);
}

std::string text_at(const Json& line, const char* key) {
  const Json& value = value_of(line, key);
  if (!value.is_string() || value.get_ref<const std::string&>().find('\0') != std::string::npos) {
    throw bad_value(line, key, "text in double quotes");
  }
  return value.get<std::string>();
}

std::string text_or(const Json& line, const char* key, const char* otherwise) {
  return value_of(line, key).is_null() ? otherwise : text_at(line, key);
}

// Parts of pixels are rounded outwards, so that a mask hides them.
Box box_in(const Json& line) {
  const Json& box = value_of(line, "box");
  if (!box.is_object()) {
    throw bad_value(line, "box", R"(like {"x": 10, "y": 20, "width": 30, "height": 40})");
  }
  constexpr const char* kCorner = "a number of pixels in `box`, within a million of 0";
  constexpr const char* kSize = "a number of pixels in `box`, from 0 to a million";
  const double left = number_at(box, "x", -kMostPixels, kMostPixels, kCorner);
  const double top = number_at(box, "y", -kMostPixels, kMostPixels, kCorner);
  const double width = number_at(box, "width", 0, kMostPixels, kSize);
  const double height = number_at(box, "height", 0, kMostPixels, kSize);
  if (std::max({left, top, width, height}) <= 1 && width * height > 0 && width * height < 1) {
    throw BadLine("has a `box` that lies within 0..1. Give it in the frame's pixels.");
  }
  return {static_cast<int>(std::floor(left)), static_cast<int>(std::floor(top)),
          static_cast<int>(std::ceil(left + width)), static_cast<int>(std::ceil(top + height))};
}

// A box that someone has drawn is certain, but null says that the detector did not tell.
double confidence_in(const Json& line) {
  if (!line.contains("confidence")) {
    return 1;
  }
  return line.at("confidence").is_null()
             ? -1
             : number_at(line, "confidence", 0, 1, "a number from 0 to 1");
}

// A misspelt type is an error, since its box would be left out.
bool is_object_line(const Json& line) {
  if (!line.is_object()) {
    throw BadLine("is not a JSON object. Write one {...} on each line, with no list around them.");
  }
  if (count_at(line, "version", G_MAXINT) > kLineVersion) {
    throw BadLine("was written by a later release. Update cudavision.");
  }
  const std::string type = text_or(line, "type", line.contains("top-k") ? "class" : "object");
  if (type != "object" && type != "class" && type != "event" && type != "status") {
    throw bad_value(line, "type", R"("object", "class", "event" or "status")");
  }
  return type == "object";
}

SavedObject object_in(const Json& line) {
  if (!value_of(line, "since").is_null()) {
    throw BadLine(
        "was written with emit=change, which leaves most frames out. Save the objects with "
        "emit=all.");
  }
  const double position = number_at(line, "position", 0, kMostNanoseconds,
                                    "the frame's place in the video, in nanoseconds from 0");
  return {static_cast<GstClockTime>(std::llround(std::ceil(position))),
          count_at(line, "frame", kMostNanoseconds),
          {box_in(line), static_cast<int>(count_at(line, "class-id", G_MAXINT).value_or(-1)),
           text_at(line, "label"), confidence_in(line), std::nullopt,
           value_of(line, "carried") == true},
          {static_cast<int>(count_at(line, "frame-width", kMostPixels).value_or(0)),
           static_cast<int>(count_at(line, "frame-height", kMostPixels).value_or(0))}};
}

class LineReader {
 public:
  LineReader(UserFile file, std::string stream_id)
      : file_(std::move(file)), saved_{.stream_id = std::move(stream_id)} {}

  SavedObjects read() && {
    const std::string text = file_.read_text(kMostFileBytes);
    for (std::string_view rest = text; !rest.empty(); ++line_number_) {
      const std::string_view line(rest.begin(), std::ranges::find_if(rest, [](char letter) {
                                    return letter == '\n' || letter == '\r';
                                  }));
      rest.remove_prefix(line.size());
      try {
        read_line(line, rest.empty());
      } catch (const BadLine& problem) {
        throw file_.error(std::format("cannot be used: line {} {}", line_number_, problem.what()));
      }
      rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<std::size_t>(rest.size(), 1));
    }
    std::ranges::stable_sort(saved_.objects, {}, &SavedObject::position);
    check_streams();
    check_positions();
    return std::move(saved_);
  }

 private:
  void warn(const std::string& problem) {
    saved_.warnings.emplace_back(file_.error(problem).what());
  }

  void read_line(std::string_view text, bool is_unfinished) {
    if (text.find_first_not_of(" \t") == std::string_view::npos) {
      return;
    }
    try {
      add(Json::parse(text));
    } catch (const Json::parse_error& error) {
      if (!is_unfinished || error.byte <= text.size() || !text.starts_with('{')) {
        throw BadLine(std::format(
            "is not valid JSON, at column {}. Each line must be one whole {{...}}. Mend it or "
            "remove it.",
            error.byte));
      }
      warn(
          std::format("ends in the middle of line {}, which is left out. If its writer was "
                      "stopped, the frames from there on have no boxes.",
                      line_number_));
    } catch (const Json::out_of_range&) {
      throw BadLine("has a number that is too large. Mend it or remove it.");
    }
  }

  void add(const Json& line) {
    if (!is_object_line(line)) {
      return;
    }
    // A line that names no stream is for any.
    if (const std::string stream = text_or(line, "stream-id", ""); !stream.empty()) {
      streams_.insert(stream);
      if (stream != (saved_.stream_id.empty() ? *streams_.begin() : saved_.stream_id)) {
        return;
      }
    }
    saved_.objects.push_back(object_in(line));
    notice_second_run(line, saved_.objects.back().position);
  }

  // cudareport appends, and all the lines that it writes for a frame have the same time.
  void notice_second_run(const Json& line, GstClockTime position) {
    const Json& time = value_of(line, "time");
    if (has_second_run_ || !time.is_string()) {
      return;
    }
    const Json& first =
        times_.try_emplace({text_or(line, "detector", ""), position}, time).first->second;
    if (first != time) {
      has_second_run_ = true;
      warn(
          std::format("holds more than one run: line {} is of a frame that was reported before. "
                      "The boxes of all runs are used. Delete the file before you save to it anew.",
                      line_number_));
    }
  }

  void check_streams() {
    const bool is_chosen = !saved_.stream_id.empty();
    if (is_chosen ? streams_.empty() || streams_.contains(saved_.stream_id) : streams_.size() < 2) {
      if (!is_chosen && !streams_.empty()) {
        saved_.stream_id = *streams_.begin();
      }
      return;
    }
    constexpr int kMostNames = 8;
    std::string names;
    for (int count = 0; const std::string& stream : streams_) {
      if (++count > kMostNames) {
        names += ", ...";
        break;
      }
      names += std::format("{}\"{}\"", count > 1 ? ", " : "", stream);
    }
    throw file_.error(std::format("{}. Set `stream-id` to one that it has: {}.",
                                  is_chosen
                                      ? std::format("has no objects of \"{}\"", saved_.stream_id)
                                      : std::format("has objects of {} streams", streams_.size()),
                                  names));
  }

  void check_positions() {
    if (saved_.objects.empty()) {
      warn("has no `object` lines, so no frame gets a box. Check that it is the right file.");
      return;
    }
    // Seconds, milliseconds and frame numbers would all land on the first frame.
    if (const SavedObject& last = saved_.objects.back();
        last.position > 0 && last.position < GST_MSECOND && last.frame != 0) {
      throw file_.error(
          "has no `position` beyond the first millisecond. Give them in nanoseconds, of which a "
          "second has 1000000000.");
    }
  }

  UserFile file_;
  SavedObjects saved_;
  std::size_t line_number_ = 1;
  std::set<std::string> streams_;
  std::map<std::pair<std::string, GstClockTime>, Json> times_;  // by detector and position
  bool has_second_run_ = false;
};

}  // namespace

SavedObjects read_saved_objects(const UserFile& file, const std::string& stream_id) {
  return LineReader(file, stream_id).read();
}

}  // namespace cudavision
