// The keys of each type of line.
#pragma once

#include "element/annotator.h"
#include "report/changes.h"
#include "report/destination.h"
#include "report/json_writer.h"

namespace cudavision {

// Writes the lines of one moment. Those with no Change must come before all others.
class LineWriter {
 public:
  // `lines` is emptied, but keeps its memory.
  LineWriter(Lines& lines, const FrameTime& time, std::uint64_t frame, Size frame_size);

  // With no result, the change is that one has gone.
  void add(const ClassifierResults& source, const ClassResult* result, const Change* change);
  void add(const DetectorResults& source, const Detection* result, const Change* change);
  void add(const SceneEvent& event, const std::optional<std::string>& snapshot);
  void add(const SourceStatus& status);

 private:
  void begin(std::string_view type, const std::string& stream_id);
  void add_class(const RankedClass* ranked);
  void add_box(const std::optional<Box>& box, const std::string* label = nullptr);
  void add_change(const Change* change);
  void end(bool is_routine);

  Lines& lines_;
  JsonWriter json_{lines_.text};
  FrameTime time_;
  std::uint64_t frame_;
  Size frame_size_;
  std::string now_;  // empty until a line needs it
};

}  // namespace cudavision
