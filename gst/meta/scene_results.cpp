// Results as the structures of their bus messages. Those of classes are also CudaVisionResults.
#include <array>

#include "meta/scene.h"

namespace cudavision {
namespace {

constexpr const char* kMetaName = "CudaVisionResults";

// With no tags, so that elements which change the memory keep it.
const GstMetaInfo* meta_info() {
  static const GstMetaInfo* const info = gst_meta_register_custom_simple(kMetaName);
  return info;
}

GstStructure* describe_class(const RankedClass& ranked, const char* name) {
  return gst_structure_new(name, "class-id", G_TYPE_INT, ranked.id, "label", G_TYPE_STRING,
                           ranked.label.c_str(), "confidence", G_TYPE_DOUBLE, ranked.confidence,
                           nullptr);
}

// make(item) gives each item's structure, which the array then owns.
template <class Item, class Make>
void set_array(GstStructure* parent, const char* field, const std::vector<Item>& items,
               const Make& make) {
  GValue array = G_VALUE_INIT;
  gst_value_array_init(&array, items.size());
  for (const Item& item : items) {
    GValue entry = G_VALUE_INIT;
    g_value_take_boxed(g_value_init(&entry, GST_TYPE_STRUCTURE), make(item));
    gst_value_array_append_and_take_value(&array, &entry);
  }
  gst_structure_take_value(parent, field, &array);
}

template <class Read>
auto get_array(const GstStructure* parent, const char* field, const Read& read) {
  const GValue* array = gst_structure_get_value(parent, field);
  std::vector<decltype(read(parent))> items(gst_value_array_get_size(array));
  for (guint index = 0; index < items.size(); ++index) {
    items[index] = read(gst_value_get_structure(gst_value_array_get_value(array, index)));
  }
  return items;
}

int integer(const GstStructure* parent, const char* field) {
  return g_value_get_int(gst_structure_get_value(parent, field));
}

RankedClass read_class(const GstStructure* fields) {
  return {integer(fields, "class-id"), gst_structure_get_string(fields, "label"),
          g_value_get_double(gst_structure_get_value(fields, "confidence"))};
}

void set_box(GstStructure* parent, const Box& box, const std::string& label) {
  const OwnedStructure described(gst_structure_new(
      "box", "x", G_TYPE_INT, box.left, "y", G_TYPE_INT, box.top, "width", G_TYPE_INT, box.width(),
      "height", G_TYPE_INT, box.height(), "label", G_TYPE_STRING, label.c_str(), nullptr));
  gst_structure_set(parent, "box", GST_TYPE_STRUCTURE, described.get(), nullptr);
}

void set_track(GstStructure* parent, std::optional<TrackId> track) {
  if (track) {
    gst_structure_set(parent, "track-id", G_TYPE_UINT64, *track, nullptr);
  }
}

ClassResult read_result(const GstStructure* fields) {
  ClassResult result{get_array(fields, "top-k", read_class)};
  if (const GValue* value = gst_structure_get_value(fields, "box")) {
    const GstStructure* box = gst_value_get_structure(value);
    const int x = integer(box, "x");
    const int y = integer(box, "y");
    result.box = {x, y, x + integer(box, "width"), y + integer(box, "height")};
    result.box_label = gst_structure_get_string(box, "label");
  }
  if (const GValue* value = gst_structure_get_value(fields, "track-id")) {
    result.track = g_value_get_uint64(value);
  }
  result.is_carried = gst_structure_has_field(fields, "carried") != 0;
  return result;
}

}  // namespace

OwnedStructure ClassResult::to_structure(const char* name) const {
  OwnedStructure fields(describe_class(classes.front(), name));
  set_array(fields.get(), "top-k", classes,
            [](const RankedClass& ranked) { return describe_class(ranked, "class"); });
  if (box) {
    set_box(fields.get(), *box, box_label);
  }
  set_track(fields.get(), track);
  if (is_carried) {
    gst_structure_set(fields.get(), "carried", G_TYPE_BOOLEAN, TRUE, nullptr);
  }
  return fields;
}

const char* name_of(SceneEvent::Kind kind) {
  return std::array{"enter", "leave", "dwell", "cross"}.at(static_cast<std::size_t>(kind));
}

const char* name_of(SceneEvent::Direction direction) {
  return direction == SceneEvent::Direction::kForward ? "forward" : "backward";
}

OwnedStructure SceneEvent::to_structure(const char* name) const {
  OwnedStructure fields(gst_structure_new(name, "event", G_TYPE_STRING, name_of(kind), "stream-id",
                                          G_TYPE_STRING, stream_id.c_str(), "zone", G_TYPE_STRING,
                                          valid_utf8(zone).get(), "label", G_TYPE_STRING,
                                          label.c_str(), "count", G_TYPE_UINT64, count, nullptr));
  set_track(fields.get(), track);
  set_box(fields.get(), box, label);
  if (direction) {
    gst_structure_set(fields.get(), "direction", G_TYPE_STRING, name_of(*direction), nullptr);
  }
  if (duration) {
    gst_structure_set(fields.get(), "duration", G_TYPE_UINT64, *duration, nullptr);
  }
  return fields;
}

OwnedStructure DetectorResults::to_structure(const char* name) const {
  OwnedStructure fields(gst_structure_new_empty(name));
  set_array(fields.get(), "objects", detections, [](const Detection& found) {
    return gst_structure_new("object", "class-id", G_TYPE_INT, found.class_id, "label",
                             G_TYPE_STRING, found.label.c_str(), "confidence", G_TYPE_DOUBLE,
                             found.confidence, "x", G_TYPE_INT, found.box.left, "y", G_TYPE_INT,
                             found.box.top, "width", G_TYPE_INT, found.box.width(), "height",
                             G_TYPE_INT, found.box.height(), nullptr);
  });
  return fields;
}

void Scene::add_results(const ClassifierResults& results) {
  meta_info();
  GstStructure* fields =
      gst_custom_meta_get_structure(gst_buffer_add_custom_meta(buffer_, kMetaName));
  gst_structure_set(fields, "classifier", G_TYPE_STRING, valid_utf8(results.classifier).get(),
                    "stream-id", G_TYPE_STRING, results.stream_id.c_str(), "carried",
                    G_TYPE_BOOLEAN, static_cast<gboolean>(results.is_carried), nullptr);
  set_array(fields, "results", results.results,
            [](const ClassResult& result) { return result.to_structure("result").release(); });
}

std::vector<ClassifierResults> Scene::results() const {
  std::vector<ClassifierResults> all;
  gpointer position = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta_filtered(buffer_, &position, meta_info()->api)) {
    const GstStructure* fields = reinterpret_cast<GstCustomMeta*>(meta)->structure;
    all.push_back({gst_structure_get_string(fields, "classifier"),
                   gst_structure_get_string(fields, "stream-id"),
                   g_value_get_boolean(gst_structure_get_value(fields, "carried")) != 0,
                   get_array(fields, "results", read_result)});
  }
  return all;
}

}  // namespace cudavision
