// The event by which cudaurisrc tells the elements after it that its state has changed. It is
// serialized, so it keeps its place among the frames, and needs none to arrive.
#pragma once

#include <optional>
#include <string>

#include "common/handles.h"

namespace cudavision {

struct SourceStatus {
  static constexpr const char* kEventName = "cudavision-source-status";

  // As in cudaurisrc's message.
  std::string state;
  std::string reason;  // may be empty
  std::string stream_id;

  // To push it waits for the frame that is on its way, so hold no lock meanwhile.
  [[nodiscard]] MiniRef<GstEvent> to_event() const {
    return MiniRef<GstEvent>(gst_event_new_custom(
        GST_EVENT_CUSTOM_DOWNSTREAM,
        gst_structure_new(kEventName, "state", G_TYPE_STRING, state.c_str(), "reason",
                          G_TYPE_STRING, valid_utf8(reason).get(), "stream-id", G_TYPE_STRING,
                          valid_utf8(stream_id).get(), nullptr)));
  }

  static std::optional<SourceStatus> in(GstEvent* event) {
    if (!gst_event_has_name(event, kEventName)) {
      return std::nullopt;
    }
    const GstStructure* fields = gst_event_get_structure(event);
    return SourceStatus{gst_structure_get_string(fields, "state"),
                        gst_structure_get_string(fields, "reason"),
                        gst_structure_get_string(fields, "stream-id")};
  }
};

}  // namespace cudavision
