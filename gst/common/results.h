// A classifier's results, as a structure that is both its bus message and a meta on the buffer.
// GstAnalytics has no place for a class's id, the stream, or that a result was carried over.
#pragma once

#include <gst/gst.h>

#include <optional>
#include <string>
#include <vector>

#include "common/boxes.h"
#include "common/handles.h"

namespace cudavision {

struct Result {
  std::vector<RankedClass> classes;  // best first; at least one
  std::optional<Box> box;            // unless it is of the whole frame
  std::string box_label;
};

// All that one classifier says of one frame, which may be nothing.
struct Verdict {
  std::string classifier;  // the element's name
  std::string stream_id;
  bool is_carried = false;
  std::vector<Result> results;
};

// Sets class-id, label, confidence, top-k and, if there is one, box.
OwnedStructure describe(const Result& result, const char* name);

void attach_verdict(GstBuffer* buffer, const Verdict& verdict);
std::vector<Verdict> verdicts_on(GstBuffer* buffer);

// The id of the stream that comes in at an element's sink pad.
std::string stream_id_at(GstElement* element);

}  // namespace cudavision
