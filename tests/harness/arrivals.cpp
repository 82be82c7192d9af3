// Follows the frames of RTSP cameras through all pipelines of the process, also those that
// cudaurisrc keeps to itself. A frame's last packet gets a meta with the time at which rtspsrc has
// read it, and the elements copy that to the frame.
#include <map>
#include <mutex>

#include "harness.h"

namespace cudavision::harness {
namespace {

constexpr const char* kMeta = "HarnessArrival";

struct Sighting {
  double port;  // of the camera's server
  double arrival;
  double time;
};

double seconds_now() { return static_cast<double>(gst_util_get_timestamp()) / GST_SECOND; }

std::string kind_of(gpointer element) {
  GstElementFactory* factory = gst_element_get_factory(GST_ELEMENT(element));
  return factory != nullptr ? GST_OBJECT_NAME(factory) : "";
}

guint port_of_server(GstObject* part) {
  while (kind_of(part) != "rtspsrc") {
    part = GST_OBJECT_PARENT(part);
  }
  const OwnedString uri(gst_uri_handler_get_uri(GST_URI_HANDLER(part)));
  return gst_uri_get_port(MiniRef<GstUri>(gst_uri_from_string(uri.get())).get());
}

GstPadProbeReturn stamp(GstPad* /*pad*/, GstPadProbeInfo* info, gpointer port) {
  guint8 marker_and_type = 0;
  gst_buffer_extract(GST_PAD_PROBE_INFO_BUFFER(info), 1, &marker_and_type, 1);
  if ((marker_and_type & 0x80U) != 0) {
    info->data = gst_buffer_make_writable(GST_PAD_PROBE_INFO_BUFFER(info));
    GstCustomMeta* meta = gst_buffer_add_custom_meta(GST_PAD_PROBE_INFO_BUFFER(info), kMeta);
    gst_structure_set(gst_custom_meta_get_structure(meta), "port", G_TYPE_UINT,
                      GPOINTER_TO_UINT(port), "arrival", G_TYPE_DOUBLE, seconds_now(), nullptr);
  }
  return GST_PAD_PROBE_OK;
}

struct SightingLog {
  std::mutex mutex;
  std::vector<Sighting> passages;
};

GstPadProbeReturn note_sighting(GstPad* /*pad*/, GstPadProbeInfo* info, gpointer data) {
  if (GstCustomMeta* meta = gst_buffer_get_custom_meta(GST_PAD_PROBE_INFO_BUFFER(info), kMeta)) {
    guint port = 0;
    double arrival = 0;
    gst_structure_get(gst_custom_meta_get_structure(meta), "port", G_TYPE_UINT, &port, "arrival",
                      G_TYPE_DOUBLE, &arrival, nullptr);
    auto& log = *static_cast<SightingLog*>(data);
    const std::scoped_lock lock(log.mutex);
    log.passages.push_back({static_cast<double>(port), arrival, seconds_now()});
  }
  return GST_PAD_PROBE_OK;
}

// It sees the pipelines that are made while it lives, and must outlive their streaming.
class Arrivals : NoCopy {
 public:
  // Each is a kind of element and its pad, such as "cudareport.src".
  explicit Arrivals(const std::vector<std::string>& places) {
    for (const std::string& place : places) {
      logs_.try_emplace(place);
    }
    static std::once_flag once;
    std::call_once(once, [] { gst_meta_register_custom_simple(kMeta); });
    const auto on_pad = [](GSignalInvocationHint*, guint, const GValue* values,
                           gpointer self) -> gboolean {
      static_cast<Arrivals*>(self)->watch(GST_OBJECT(g_value_get_object(&values[0])),
                                          GST_PAD(g_value_get_object(&values[1])));
      return TRUE;
    };
    // GStreamer adds the pads that an element always has before it knows the element's factory.
    const auto on_element = [](GSignalInvocationHint*, guint, const GValue* values,
                               gpointer self) -> gboolean {
      auto* element = GST_ELEMENT(g_value_get_object(&values[1]));
      for (const GList* pad = element->pads; pad != nullptr; pad = pad->next) {
        static_cast<Arrivals*>(self)->watch(GST_OBJECT(element), GST_PAD(pad->data));
      }
      return TRUE;
    };
    g_type_class_ref(GST_TYPE_BIN);
    hook(g_signal_lookup("pad-added", GST_TYPE_ELEMENT), on_pad);
    hook(g_signal_lookup("element-added", GST_TYPE_BIN), on_element);
  }

  ~Arrivals() {
    for (const auto& [signal, id] : hooks_) {
      g_signal_remove_emission_hook(signal, id);
    }
  }

  // Those since the last call, as rows of a Sighting's fields. Times are time.monotonic()'s.
  py::array_t<double> take(const std::string& place) {
    SightingLog& log = logs_.at(place);
    std::unique_lock lock(log.mutex);
    const std::vector<Sighting> passages = std::exchange(log.passages, {});
    lock.unlock();
    return py::array_t<double>({passages.size(), sizeof(Sighting) / sizeof(double)},
                               reinterpret_cast<const double*>(passages.data()));
  }

 private:
  void hook(guint signal, GSignalEmissionHook call) {
    hooks_[signal] = g_signal_add_emission_hook(signal, 0, call, this, nullptr);
  }

  void watch(GstObject* element, GstPad* pad) {
    if (GST_OBJECT_PARENT(element) == nullptr) {
      return;
    }
    const std::string place = kind_of(element) + "." + GST_PAD_NAME(pad);
    if (place.starts_with("rtpbin.recv_rtp_sink")) {
      gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, stamp,
                        GUINT_TO_POINTER(port_of_server(element)), nullptr);
    } else if (const auto found = logs_.find(place); found != logs_.end()) {
      gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, note_sighting, &found->second, nullptr);
    }
  }

  std::map<std::string, SightingLog> logs_;
  std::map<guint, gulong> hooks_;
};

}  // namespace

void bind_arrivals(py::module_& module) {
  py::class_<Arrivals>(module, "Arrivals")
      .def(py::init<const std::vector<std::string>&>())
      .def("take", &Arrivals::take);
}

}  // namespace cudavision::harness
