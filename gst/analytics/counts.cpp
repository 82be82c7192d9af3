#include "analytics/counts.h"

namespace cudavision::counting {
namespace {

// A detector may put anything in a label, such as a number plate. The rest count under "".
constexpr std::size_t kMostCountedLabels = 1000;

std::uint64_t& count_for(const SceneEvent& event, Counts::Tally& tally) {
  switch (event.kind) {
    case SceneEvent::Kind::kEnter:
      return tally.entered;
    case SceneEvent::Kind::kLeave:
      return tally.left;
    case SceneEvent::Kind::kDwell:
      return tally.dwelt;
    default:
      return event.direction == SceneEvent::Direction::kForward ? tally.forward : tally.backward;
  }
}

OwnedStructure tally_structure(const char* kind, const char* key, const std::string& text,
                               const Counts::Tally& tally, bool is_zone) {
  OwnedStructure fields(gst_structure_new(kind, key, G_TYPE_STRING, text.c_str(), nullptr));
  if (is_zone) {
    gst_structure_set(fields.get(), "inside", G_TYPE_UINT64, tally.inside(), "enter", G_TYPE_UINT64,
                      tally.entered, "leave", G_TYPE_UINT64, tally.left, "dwell", G_TYPE_UINT64,
                      tally.dwelt, nullptr);
  } else {
    gst_structure_set(fields.get(), "forward", G_TYPE_UINT64, tally.forward, "backward",
                      G_TYPE_UINT64, tally.backward, nullptr);
  }
  return fields;
}

}  // namespace

std::uint64_t Counts::add(const SceneEvent& event) {
  ++count_for(event, total_);
  const bool has_room = by_label_.size() < kMostCountedLabels || by_label_.contains(event.label);
  return ++count_for(event, by_label_[has_room ? event.label : ""]);
}

OwnedStructure Counts::to_structure(const std::string& name, bool is_zone) const {
  OwnedStructure fields = tally_structure(is_zone ? "zone" : "line", "name", name, total_, is_zone);
  std::vector<OwnedStructure> classes;
  classes.reserve(by_label_.size());
  for (const auto& [label, tally] : by_label_) {
    classes.push_back(tally_structure("class", "label", label, tally, is_zone));
  }
  set_structures(fields.get(), "classes", std::move(classes));
  return fields;
}

void set_structures(GstStructure* owner, const char* field, std::vector<OwnedStructure> entries) {
  GValue array = G_VALUE_INIT;
  gst_value_array_init(&array, entries.size());
  for (OwnedStructure& entry : entries) {
    GValue value = G_VALUE_INIT;
    g_value_take_boxed(g_value_init(&value, GST_TYPE_STRUCTURE), entry.release());
    gst_value_array_append_and_take_value(&array, &value);
  }
  gst_structure_take_value(owner, field, &array);
}

}  // namespace cudavision::counting
