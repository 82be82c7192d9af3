// The little of GStreamer's API that cudavision/pipeline.py needs. _pipeline.pyi describes it.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <span>

#include "common/handles.h"
#include "probes.h"
#include "without_gil.h"

namespace cudavision {
namespace {

namespace py = pybind11;
using Element = ObjectRef<GstElement>;

// GObject only logs that a number is out of range, and the property keeps its default. This takes
// the first such complaint of its own thread.
class RangeWatch {
 public:
  RangeWatch() { complaint().emplace(); }
  RangeWatch(const RangeWatch&) = delete;
  RangeWatch& operator=(const RangeWatch&) = delete;
  ~RangeWatch() {
    g_log_remove_handler(kDomain, handler_);
    complaint().reset();
  }

  static std::optional<std::string>& complaint() {
    thread_local std::optional<std::string> text;
    return text;
  }

 private:
  static void take(const char* domain, GLogLevelFlags level, const char* text, gpointer /*data*/) {
    if (complaint() == "" && std::string_view(text).find("out of range") != std::string::npos) {
      complaint() = valid_utf8(text).get();
    } else {
      g_log_default_handler(domain, level, text, nullptr);
    }
  }

  static constexpr const char* kDomain = "GLib-GObject";
  guint handler_ = g_log_set_handler(kDomain, GLogLevelFlags(G_LOG_LEVEL_MASK | G_LOG_FLAG_FATAL),
                                     take, nullptr);
};

// Whoever has one has initialised GStreamer.
struct GStreamer {
  GStreamer() { gst_init(nullptr, nullptr); }

  static std::string version() { return OwnedString(gst_version_string()).get(); }

  static bool has_element(const char* kind) {
    return ObjectRef<GstElementFactory>(gst_element_factory_find(kind)) != nullptr;
  }

  static std::vector<std::string> element_kinds() {
    std::vector<std::string> kinds;
    GList* factories = gst_registry_get_feature_list(gst_registry_get(), GST_TYPE_ELEMENT_FACTORY);
    for (const GList* item = factories; item != nullptr; item = item->next) {
      kinds.emplace_back(GST_OBJECT_NAME(item->data));
    }
    gst_plugin_feature_list_free(factories);
    return kinds;
  }

  static py::bytes plugin_file(const char* name) {
    const ObjectRef<GstPlugin> plugin(gst_plugin_load_by_name(name));
    return plugin ? gst_plugin_get_filename(plugin.get()) : "";
  }

  static Element parse(const std::string& line) {
    const RangeWatch watch;
    GError* error = nullptr;
    GstElement* top =
        gst_parse_launch_full(line.c_str(), nullptr, GST_PARSE_FLAG_FATAL_ERRORS, &error);
    if (const std::unique_ptr<GError, Releaser<g_error_free>> owned(error); top == nullptr) {
      throw py::value_error(owned ? valid_utf8(owned->message).get() : "it is empty");
    }
    if (!GST_IS_PIPELINE(top)) {  // a lone element has no bus
      GstElement* lone = std::exchange(top, gst_pipeline_new(nullptr));
      gst_bin_add(GST_BIN(top), lone);
    }
    Element pipeline(GST_ELEMENT(gst_object_ref_sink(top)));
    if (const std::string complaint = RangeWatch::complaint().value_or(""); !complaint.empty()) {
      throw py::value_error(complaint);
    }
    return pipeline;
  }
};

std::string text_of(const char* text) { return text != nullptr ? valid_utf8(text).get() : ""; }

py::dict fields_of(const GstStructure* structure);

// None for a type that Python has no use for.
py::object object_of(const GValue* value) {
  switch (G_VALUE_TYPE(value)) {
    case G_TYPE_BOOLEAN:
      return py::bool_(g_value_get_boolean(value) != FALSE);
    case G_TYPE_INT:
      return py::int_(g_value_get_int(value));
    case G_TYPE_UINT:
      return py::int_(g_value_get_uint(value));
    case G_TYPE_UINT64:
      return py::int_(g_value_get_uint64(value));
    case G_TYPE_FLOAT:
      return py::float_(g_value_get_float(value));
    case G_TYPE_DOUBLE:
      return py::float_(g_value_get_double(value));
    case G_TYPE_STRING:
      return py::str(text_of(g_value_get_string(value)));
    default:
      break;
  }
  if (G_VALUE_HOLDS(value, G_TYPE_ERROR)) {
    return py::str(text_of(static_cast<GError*>(g_value_get_boxed(value))->message));
  }
  if (GST_VALUE_HOLDS_STRUCTURE(value)) {
    return fields_of(gst_value_get_structure(value));
  }
  if (GST_VALUE_HOLDS_ARRAY(value)) {
    py::list items;
    for (guint index = 0; index < gst_value_array_get_size(value); ++index) {
      items.append(object_of(gst_value_array_get_value(value, index)));
    }
    return items;
  }
  return py::none();
}

py::dict fields_of(const GstStructure* structure) {
  py::dict fields;
  for (int index = 0; structure != nullptr && index < gst_structure_n_fields(structure); ++index) {
    const char* name = gst_structure_nth_field_name(structure, index);
    if (const py::object value = object_of(gst_structure_get_value(structure, name));
        !value.is_none()) {
      fields[name] = value;
    }
  }
  return fields;
}

// A running element's pads and children come and go.
template <class T>
std::vector<ObjectRef<T>> copy_of(GList* const& list, GstElement* owner) {
  std::vector<ObjectRef<T>> copy;
  GST_OBJECT_LOCK(owner);
  for (const GList* item = list; item != nullptr; item = item->next) {
    copy.push_back(share_object(static_cast<T*>(item->data)));
  }
  GST_OBJECT_UNLOCK(owner);
  return copy;
}

std::vector<Element> children_of(GstElement* bin) {
  return GST_IS_BIN(bin) ? copy_of<GstElement>(GST_BIN(bin)->children, bin)
                         : std::vector<Element>();
}

template <GList* GstElement::* kPads>
py::list links_of(GstElement* element) {
  py::list links;
  for (const auto& pad : copy_of<GstPad>(element->*kPads, element)) {
    const MiniRef<GstCaps> caps(gst_pad_get_current_caps(pad.get()));
    const OwnedString text(caps ? gst_caps_to_string(caps.get()) : nullptr);
    const ObjectRef<GstPad> peer(gst_pad_get_peer(pad.get()));
    Element other(peer ? gst_pad_get_parent_element(peer.get()) : nullptr);
    links.append(py::make_tuple(std::move(other), text_of(text.get())));
  }
  return links;
}

std::vector<std::string> output_names_of(GstElement* element) {
  std::vector<std::string> names;
  for (const auto& pad : copy_of<GstPad>(element->srcpads, element)) {
    names.push_back(text_of(GST_PAD_NAME(pad.get())));
  }
  return names;
}

std::string kind_of(GstElement* element) {
  GstElementFactory* factory = gst_element_get_factory(element);
  return factory != nullptr ? GST_OBJECT_NAME(factory) : "";
}

void set_property(GstElement* element, const char* name, const std::string& text) {
  const GParamSpec* spec = g_object_class_find_property(G_OBJECT_GET_CLASS(element), name);
  if (spec == nullptr) {
    throw py::key_error(name);
  }
  // GStreamer's own reader would take the quotes off a string, and refuse one that is not UTF-8.
  if (spec->value_type == G_TYPE_STRING) {
    g_object_set(element, name, text.c_str(), nullptr);
  } else {
    gst_util_set_object_arg(G_OBJECT(element), name, text.c_str());
  }
}

py::bytes get_property(GstElement* element, const char* name) {
  const GParamSpec* spec = g_object_class_find_property(G_OBJECT_GET_CLASS(element), name);
  if (spec == nullptr || (spec->flags & G_PARAM_READABLE) == 0) {
    throw py::key_error(name);
  }
  GValue value = G_VALUE_INIT;
  g_object_get_property(G_OBJECT(element), name, &value);
  const OwnedString text(G_VALUE_HOLDS_STRING(&value) ? g_value_dup_string(&value)
                                                      : gst_value_serialize(&value));
  g_value_unset(&value);
  return text ? text.get() : "";
}

py::dict properties_of(GstElement* element) {
  guint count = 0;
  GParamSpec** specs = g_object_class_list_properties(G_OBJECT_GET_CLASS(element), &count);
  const std::unique_ptr<void, Releaser<g_free>> owned(static_cast<void*>(specs));
  py::dict properties;
  for (GParamSpec* spec : std::span(specs, count)) {
    py::list choices;
    if (G_IS_PARAM_SPEC_ENUM(spec)) {
      const GEnumClass* type = G_PARAM_SPEC_ENUM(spec)->enum_class;
      for (const GEnumValue& choice : std::span(type->values, type->n_values)) {
        choices.append(choice.value_nick);
      }
    }
    if ((spec->flags & G_PARAM_WRITABLE) != 0) {
      properties[spec->name] = choices;
    }
  }
  return properties;
}

py::dict stats_of(GstElement* element) {
  GstStructure* stats = nullptr;
  g_object_get(element, "stats", &stats, nullptr);
  return fields_of(OwnedStructure(stats).get());
}

bool set_state(GstElement* element, int state) {
  return gst_element_set_state(element, static_cast<GstState>(state)) != GST_STATE_CHANGE_FAILURE;
}

void send_end(GstElement* element) { gst_element_send_event(element, gst_event_new_eos()); }

py::object pop_message(GstElement* pipeline, int kinds, GstClockTime nanoseconds) {
  const MiniRef<GstMessage> message([&] {
    const WithoutGil release;
    return gst_bus_timed_pop_filtered(pipeline->bus, nanoseconds, GstMessageType(kinds));
  }());
  if (!message) {
    return py::none();
  }
  return py::make_tuple(static_cast<int>(message->type),
                        text_of(GST_MESSAGE_SRC_NAME(message.get())),
                        fields_of(gst_message_get_structure(message.get())));
}

template <auto kQuery>
std::optional<gint64> query_time(GstElement* element) {
  gint64 time = -1;
  return kQuery(element, GST_FORMAT_TIME, &time) && time >= 0 ? std::optional(time) : std::nullopt;
}

void share_cuda_context(GstElement* from, GstElement* to) {
  if (const MiniRef<GstContext> context{gst_element_get_context(from, "gst.cuda.context")}) {
    gst_element_set_context(to, context.get());
  }
}

}  // namespace

PYBIND11_MODULE(_pipeline, module) {
  const py::call_guard<WithoutGil> blocks;
  py::class_<GStreamer>(module, "GStreamer")
      .def(py::init())
      .def_static("version", GStreamer::version)
      .def_static("has_element", GStreamer::has_element)
      .def_static("element_kinds", GStreamer::element_kinds)
      .def_static("plugin_file", GStreamer::plugin_file)
      .def_static("parse", GStreamer::parse, blocks);
  py::class_<GstElement, Element>(module, "Element")
      .def("name", [](GstElement* element) { return text_of(GST_OBJECT_NAME(element)); })
      .def("kind", kind_of)
      .def("children", children_of)
      .def("inputs", links_of<&GstElement::sinkpads>)
      .def("outputs", links_of<&GstElement::srcpads>)
      .def("output_names", output_names_of)
      .def("set", set_property)
      .def("get", get_property)
      .def("properties", properties_of)
      .def("stats", stats_of)
      .def("set_state", set_state, blocks)
      .def("send_end", send_end, blocks)
      .def("announce_frames", announce_frames)
      .def("end_at", end_at)
      .def("strip", strip)
      .def("pop_message", pop_message)
      .def("position", query_time<gst_element_query_position>, blocks)
      .def("duration", query_time<gst_element_query_duration>, blocks)
      .def("share_cuda_context", share_cuda_context);
}

}  // namespace cudavision
