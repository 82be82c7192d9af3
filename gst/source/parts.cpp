#include "source/parts.h"

#include <gst/base/gstbasesink.h>

#include <format>
#include <set>

#include "common/errors.h"

namespace cudavision {

bool is_installed(const char* factory) {
  return ObjectRef<GstElementFactory>(gst_element_factory_find(factory)) != nullptr;
}

GstElement* add_part(GstElement* bin, const char* factory,
                     std::initializer_list<Setting> settings) {
  GstElement* part = gst_element_factory_make(factory, nullptr);
  if (part == nullptr) {
    throw ResourceError(GST_RESOURCE_ERROR_NOT_FOUND,
                        std::format("GStreamer's element {} is not installed. `cudavision doctor` "
                                    "tells which package has it.",
                                    factory));
  }
  for (const auto& [name, value] : settings) {
    gst_util_set_object_arg(G_OBJECT(part), name, value.c_str());
  }
  gst_bin_add(GST_BIN(bin), part);
  return part;
}

void link_in_order(const std::vector<GstElement*>& parts) {
  for (std::size_t index = 1; index < parts.size(); ++index) {
    gst_element_link_pads_full(parts[index - 1], "src", parts[index], "sink",
                               GST_PAD_LINK_CHECK_NOTHING);
  }
}

ObjectRef<GstPad> pad_of(GstElement* element, const char* name) {
  return ObjectRef<GstPad>(gst_element_get_static_pad(element, name));
}

void keep_sinks_from_waiting(GstPad* source) {
  std::vector<ObjectRef<GstPad>> to_visit;
  to_visit.push_back(share_object(source));
  for (std::set<GstPad*> visited; !to_visit.empty();) {
    const ObjectRef<GstPad> peer(gst_pad_get_peer(to_visit.back().get()));
    to_visit.pop_back();
    if (!peer || !visited.insert(peer.get()).second) {
      continue;
    }
    const ObjectRef<GstObject> owner(gst_pad_get_parent(peer.get()));
    if (GST_IS_BASE_SINK(owner.get())) {
      gst_base_sink_set_async_enabled(GST_BASE_SINK(owner.get()), FALSE);
    } else if (const std::unique_ptr<GstIterator, Releaser<gst_iterator_free>> further{
                   gst_pad_iterate_internal_links(peer.get())}) {
      const auto add = [](const GValue* pad, gpointer list) {
        static_cast<decltype(to_visit)*>(list)->emplace_back(GST_PAD(g_value_dup_object(pad)));
      };
      gst_iterator_foreach(further.get(), add, &to_visit);
    }
  }
}

std::string media_type(const GstCaps* caps) {
  return caps != nullptr && gst_caps_get_size(caps) > 0
             ? gst_structure_get_name(gst_caps_get_structure(caps, 0))
             : "";
}

std::string text_of(GstMessage* message) {
  GError* error = nullptr;
  gchar* debug = nullptr;
  GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR
      ? gst_message_parse_error(message, &error, &debug)
      : gst_message_parse_warning(message, &error, &debug);
  const std::unique_ptr<GError, Releaser<g_error_free>> owned(error);
  const OwnedString owned_debug(debug);
  std::string text = error->message;
  if (text.ends_with('.')) {
    text.pop_back();
  }
  // The details' first line is a place in the source code.
  const std::string details = debug != nullptr ? debug : "";
  if (const std::size_t start = details.find('\n'); start != std::string::npos) {
    text += ": " + details.substr(start + 1, details.find('\n', start + 1) - start - 1);
  }
  return text;
}

GstCaps* new_caps_in(const GstPadProbeInfo& info) {
  GstCaps* caps = nullptr;
  if (GST_IS_EVENT(info.data) && GST_EVENT_TYPE(info.data) == GST_EVENT_CAPS) {
    gst_event_parse_caps(GST_EVENT_CAST(info.data), &caps);
  }
  return caps;
}

void add_probe(GstPad* pad, int types, Probe probe) {
  gst_pad_add_probe(
      pad, static_cast<GstPadProbeType>(types),
      [](GstPad*, GstPadProbeInfo* info, gpointer data) {
        return (*static_cast<Probe*>(data))(*info);
      },
      new Probe(std::move(probe)), [](gpointer data) { delete static_cast<Probe*>(data); });
}

}  // namespace cudavision
