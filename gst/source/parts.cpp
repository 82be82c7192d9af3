#include "source/parts.h"

#include <format>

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

void add_probe(GstPad* pad, int types, Probe probe) {
  gst_pad_add_probe(
      pad, static_cast<GstPadProbeType>(types),
      [](GstPad*, GstPadProbeInfo* info, gpointer data) {
        return (*static_cast<Probe*>(data))(*info);
      },
      new Probe(std::move(probe)), [](gpointer data) { delete static_cast<Probe*>(data); });
}

}  // namespace cudavision
