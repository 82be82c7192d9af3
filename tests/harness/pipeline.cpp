// A pipeline from a launch line, with appsrc and appsink as its doors.
#include <gst/app/app.h>
#include <gst/controller/controller.h>

#include <mutex>
#include <utility>

#include "harness.h"

namespace cudavision::harness {
namespace {

py::dict to_dict(const GstStructure* structure);

py::object to_python(const GValue* value) {
  if (GST_VALUE_HOLDS_STRUCTURE(value)) {
    return to_dict(gst_value_get_structure(value));
  }
  if (GST_VALUE_HOLDS_ARRAY(value)) {
    py::list items;
    for (guint index = 0; index < gst_value_array_get_size(value); ++index) {
      items.append(to_python(gst_value_array_get_value(value, index)));
    }
    return items;
  }
  switch (G_VALUE_TYPE(value)) {
    case G_TYPE_INT:
      return py::cast(g_value_get_int(value));
    case G_TYPE_BOOLEAN:
      return py::cast(g_value_get_boolean(value) != 0);
    case G_TYPE_UINT64:
      return py::cast(g_value_get_uint64(value));
    case G_TYPE_DOUBLE:
      return py::cast(g_value_get_double(value));
    case G_TYPE_STRING:
      return py::cast(g_value_get_string(value));
    default:
      return py::cast(OwnedString(gst_value_serialize(value)).get());
  }
}

py::dict to_dict(const GstStructure* structure) {
  py::dict fields;
  for (int index = 0; index < gst_structure_n_fields(structure); ++index) {
    const char* name = gst_structure_nth_field_name(structure, index);
    fields[name] = to_python(gst_structure_get_value(structure, name));
  }
  return fields;
}

class Pipeline {
 public:
  Pipeline(const std::string& description, bool share_context) {
    GError* error = nullptr;
    pipeline_.reset(
        gst_parse_launch_full(description.c_str(), nullptr, GST_PARSE_FLAG_FATAL_ERRORS, &error));
    if (const std::unique_ptr<GError, Releaser<g_error_free>> owned{error}) {
      throw std::invalid_argument(owned->message);
    }
    gst_object_ref_sink(pipeline_.get());
    gst_pipeline_set_auto_flush_bus(GST_PIPELINE(pipeline_.get()), FALSE);
    if (share_context) {
      const MiniRef<GstContext> context(gst_context_new_cuda_context(shared_context()));
      gst_element_set_context(pipeline_.get(), context.get());
    }
  }

  ~Pipeline() { stop(); }
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  void play() { gst_element_set_state(pipeline_.get(), GST_STATE_PLAYING); }
  void stop() { gst_element_set_state(pipeline_.get(), GST_STATE_NULL); }

  void pause() { gst_element_set_state(pipeline_.get(), GST_STATE_PAUSED); }
  void send_eos() { gst_element_send_event(pipeline_.get(), gst_event_new_eos()); }

  bool seek(gint64 position) {
    const auto flags = static_cast<GstSeekFlags>(GST_SEEK_FLAG_FLUSH | GST_SEEK_FLAG_ACCURATE);
    return gst_element_seek_simple(pipeline_.get(), GST_FORMAT_TIME, flags, position);
  }

  void push(const std::string& source, const py::object& frame, const std::string& memory,
            GstClockTime pts) {
    const MiniRef<GstCaps> caps(
        gst_caps_from_string(frame.attr("caps").cast<std::string>().c_str()));
    if (memory != "system") {
      gst_caps_set_features_simple(
          caps.get(), gst_caps_features_new_single(GST_CAPS_FEATURE_MEMORY_CUDA_MEMORY));
    }
    MiniRef<GstBuffer> buffer = make_buffer(frame, caps.get(), memory);
    GST_BUFFER_PTS(buffer.get()) = pts;
    gst_app_src_set_caps(GST_APP_SRC(find(source).get()), caps.get());
    gst_app_src_push_buffer(GST_APP_SRC(find(source).get()), buffer.release());
  }

  void end(const std::string& source) {
    gst_app_src_end_of_stream(GST_APP_SRC(find(source).get()));
  }

  std::optional<py::dict> pull(const std::string& sink, GstClockTime timeout,
                               std::optional<std::uint8_t> poison) {
    MiniRef<GstSample> sample;
    {
      const py::gil_scoped_release others_may_run;
      sample.reset(gst_app_sink_try_pull_sample(GST_APP_SINK(find(sink).get()), timeout));
    }
    return sample ? std::optional(read_sample(sample.get(), poison)) : std::nullopt;
  }

  // The next error, warning, element message or EOS, as its kind and its text or fields.
  std::optional<py::tuple> next_message(GstClockTime timeout) {
    const ObjectRef<GstBus> bus(gst_element_get_bus(pipeline_.get()));
    const auto kinds = static_cast<GstMessageType>(GST_MESSAGE_ERROR | GST_MESSAGE_WARNING |
                                                   GST_MESSAGE_ELEMENT | GST_MESSAGE_EOS);
    const MiniRef<GstMessage> message([&] {
      const py::gil_scoped_release others_may_run;
      return gst_bus_timed_pop_filtered(bus.get(), timeout, kinds);
    }());
    if (!message) {
      return std::nullopt;
    }
    const GstStructure* fields = gst_message_get_structure(message.get());
    if (GST_MESSAGE_TYPE(message.get()) == GST_MESSAGE_ELEMENT) {
      return py::make_tuple(gst_structure_get_name(fields), to_dict(fields));
    }
    const GValue* error = fields != nullptr ? gst_structure_get_value(fields, "gerror") : nullptr;
    return py::make_tuple(
        GST_MESSAGE_TYPE_NAME(message.get()),
        error != nullptr ? static_cast<GError*>(g_value_get_boxed(error))->message : "");
  }

  void set(const std::string& element, const char* property, const char* value) {
    gst_util_set_object_arg(G_OBJECT(find(element).get()), property, value);
  }

  // GStreamer's own reader refuses a string that is not UTF-8.
  void set_bytes(const std::string& element, const char* property, const std::string& value) {
    g_object_set(find(element).get(), property, value.c_str(), nullptr);
  }

  // GStreamer renames only an element that has no parent yet.
  void rename(const std::string& element, const std::string& name) {
    const ObjectRef<GstElement> target = find(element);
    g_free(std::exchange(GST_OBJECT_NAME(target.get()), g_strdup(name.c_str())));
  }

  // Before the start, gives the stream that leaves an element this id.
  void name_stream(const std::string& element, const std::string& id) {
    const ObjectRef<GstPad> pad(gst_element_get_static_pad(find(element).get(), "src"));
    const auto replace = [](GstPad*, GstPadProbeInfo* info, gpointer text) {
      if (GST_EVENT_TYPE(info->data) == GST_EVENT_STREAM_START) {
        gst_event_unref(GST_PAD_PROBE_INFO_EVENT(info));
        info->data = gst_event_new_stream_start(static_cast<const char*>(text));
      }
      return GST_PAD_PROBE_OK;
    };
    gst_pad_add_probe(pad.get(), GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, replace, g_strdup(id.c_str()),
                      g_free);
  }

  py::object get(const std::string& element, const char* property) {
    GValue value = G_VALUE_INIT;
    const std::unique_ptr<GValue, Releaser<g_value_unset>> unset(&value);
    g_object_get_property(G_OBJECT(find(element).get()), property, &value);
    return to_python(&value);
  }

  // Moves a property in a straight line through `values`, by stream time.
  void control(const std::string& element, const char* property,
               const std::map<GstClockTime, double>& values) {
    const ObjectRef<GstControlSource> source(gst_interpolation_control_source_new());
    g_object_set(source.get(), "mode", GST_INTERPOLATION_MODE_LINEAR, nullptr);
    for (const auto& [time, value] : values) {
      gst_timed_value_control_source_set(GST_TIMED_VALUE_CONTROL_SOURCE(source.get()), time, value);
    }
    const ObjectRef<GstElement> target = find(element);
    gst_object_add_control_binding(
        GST_OBJECT(target.get()),
        gst_direct_control_binding_new_absolute(GST_OBJECT(target.get()), property, source.get()));
  }

  std::string output_caps(const std::string& element) {
    const ObjectRef<GstPad> pad(gst_element_get_static_pad(find(element).get(), "src"));
    const MiniRef<GstCaps> caps(gst_pad_get_current_caps(pad.get()));
    return OwnedString(gst_caps_to_string(caps.get())).get();
  }

  std::string output_tags(const std::string& element) {
    const ObjectRef<GstPad> pad(gst_element_get_static_pad(find(element).get(), "src"));
    const MiniRef<GstEvent> event(gst_pad_get_sticky_event(pad.get(), GST_EVENT_TAG, 0));
    GstTagList* tags = nullptr;
    if (event) {
      gst_event_parse_tag(event.get(), &tags);
    }
    return tags != nullptr ? OwnedString(gst_tag_list_to_string(tags)).get() : "";
  }

  // However deep they lie.
  std::vector<std::string> element_names() {
    std::vector<std::string> names;
    const std::unique_ptr<GstIterator, Releaser<gst_iterator_free>> all(
        gst_bin_iterate_recurse(GST_BIN(pipeline_.get())));
    const auto note = [](const GValue* element, gpointer data) {
      static_cast<decltype(names)*>(data)->emplace_back(
          GST_OBJECT_NAME(g_value_get_object(element)));
    };
    gst_iterator_foreach(all.get(), note, &names);
    return names;
  }

  // From now on, notes when each buffer passes a pad.
  void watch(const std::string& element, const std::string& pad_name) {
    const ObjectRef<GstPad> pad(gst_element_get_static_pad(find(element).get(), pad_name.c_str()));
    const auto note = [](GstPad*, GstPadProbeInfo*, gpointer data) {
      auto& passages = *static_cast<Passages*>(data);
      const std::scoped_lock lock(passages.mutex);
      passages.seconds.push_back(static_cast<double>(gst_util_get_timestamp()) / GST_SECOND);
      return GST_PAD_PROBE_OK;
    };
    gst_pad_add_probe(pad.get(), GST_PAD_PROBE_TYPE_BUFFER, note, &passages_[{element, pad_name}],
                      nullptr);
  }

  std::vector<double> passages(const std::string& element, const std::string& pad_name) {
    Passages& passages = passages_.at({element, pad_name});
    const std::scoped_lock lock(passages.mutex);
    return passages.seconds;
  }

  // What an element answers downstream: its least latency with all before it.
  GstClockTime latency(const std::string& element) {
    const MiniRef<GstQuery> query(gst_query_new_latency());
    GstClockTime least = GST_CLOCK_TIME_NONE;
    if (ask(element, "src", query.get())) {
      gst_query_parse_latency(query.get(), nullptr, &least, nullptr);
    }
    return least;
  }

  // What an element answers upstream: the buffers that it needs.
  guint buffers_needed(const std::string& element) {
    const MiniRef<GstCaps> caps(gst_caps_from_string(output_caps(element).c_str()));
    const MiniRef<GstQuery> query(gst_query_new_allocation(caps.get(), FALSE));
    guint least = 0;
    if (ask(element, "sink", query.get())) {
      gst_query_parse_nth_allocation_pool(query.get(), 0, nullptr, nullptr, &least, nullptr);
    }
    return least;
  }

  // The GPU of the context that an element gives its neighbours.
  std::optional<guint> gpu_of(const std::string& element) {
    const MiniRef<GstQuery> query(gst_query_new_context(GST_CUDA_CONTEXT_TYPE));
    if (!ask(element, "src", query.get())) {
      return std::nullopt;
    }
    GstContext* context = nullptr;
    gst_query_parse_context(query.get(), &context);
    guint gpu = 0;
    gst_structure_get_uint(gst_context_get_structure(context), "cuda-device-id", &gpu);
    return gpu;
  }

  void send_event(const std::string& element, const std::string& kind) {
    GstEvent* event =
        kind == "flush-start" ? gst_event_new_flush_start()
        : kind == "flush-stop"
            ? gst_event_new_flush_stop(FALSE)
            : gst_event_new_tag(gst_tag_list_new(GST_TAG_TITLE, kind.c_str(), nullptr));
    gst_element_send_event(find(element).get(), event);
  }

 private:
  struct Passages {
    std::mutex mutex;
    std::vector<double> seconds;
  };

  bool ask(const std::string& element, const char* pad_name, GstQuery* query) {
    const ObjectRef<GstPad> pad(gst_element_get_static_pad(find(element).get(), pad_name));
    return gst_pad_query(pad.get(), query);
  }

  ObjectRef<GstElement> find(const std::string& name) {
    ObjectRef<GstElement> element(gst_bin_get_by_name(GST_BIN(pipeline_.get()), name.c_str()));
    if (!element) {
      throw std::invalid_argument("There is no element named " + name);
    }
    return element;
  }

  std::map<std::pair<std::string, std::string>, Passages> passages_;
  ObjectRef<GstElement> pipeline_;
};

}  // namespace

void bind_pipeline(py::module_& module) {
  py::class_<Pipeline>(module, "Pipeline")
      .def(py::init<const std::string&, bool>())
      .def("play", &Pipeline::play, py::call_guard<py::gil_scoped_release>())
      .def("stop", &Pipeline::stop)
      .def("pause", &Pipeline::pause)
      .def("send_eos", &Pipeline::send_eos)
      .def("seek", &Pipeline::seek)
      .def("push", &Pipeline::push)
      .def("end", &Pipeline::end)
      .def("pull", &Pipeline::pull)
      .def("next_message", &Pipeline::next_message)
      .def("set", &Pipeline::set)
      .def("set_bytes", &Pipeline::set_bytes)
      .def("rename", &Pipeline::rename)
      .def("name_stream", &Pipeline::name_stream)
      .def("get", &Pipeline::get)
      .def("control", &Pipeline::control)
      .def("output_tags", &Pipeline::output_tags)
      .def("element_names", &Pipeline::element_names)
      .def("watch", &Pipeline::watch)
      .def("passages", &Pipeline::passages)
      .def("latency", &Pipeline::latency)
      .def("buffers_needed", &Pipeline::buffers_needed)
      .def("gpu_of", &Pipeline::gpu_of)
      .def("send_event", &Pipeline::send_event)
      .def("output_caps", &Pipeline::output_caps);
}

}  // namespace cudavision::harness
