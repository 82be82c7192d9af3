// Takes v4l2src's place. Its "device" is a file with caps on the first line and then one frame,
// which it repeats at the caps' rate. Removing the file unplugs it.
#include <gst/base/gstpushsrc.h>

#include <array>
#include <cstring>

#include "harness.h"

namespace cudavision::harness {
namespace {

struct Webcam {
  GstPushSrc parent;
  std::array<char, 4096> path;
};

// The caps and the frame.
std::optional<std::pair<std::string, std::string>> read_device(void* element) {
  gchar* data = nullptr;
  gsize size = 0;
  if (!g_file_get_contents(static_cast<Webcam*>(element)->path.data(), &data, &size, nullptr)) {
    return std::nullopt;
  }
  const std::string whole(OwnedString(data).get(), size);
  return std::pair(whole.substr(0, whole.find('\n')), whole.substr(whole.find('\n') + 1));
}

bool is_plugged_in(void* element) {
  const bool is_there = read_device(element).has_value();
  if (!is_there) {
    GST_ELEMENT_ERROR(element, RESOURCE, NOT_FOUND, ("No such device"), (nullptr));
  }
  return is_there;
}

void init_webcam_class(gpointer type_class, gpointer /*data*/) {
  GstElementClass* element_class = GST_ELEMENT_CLASS(type_class);
  gst_element_class_set_static_metadata(element_class, "Stand-in webcam", "Source", "-", "-");
  gst_element_class_add_pad_template(
      element_class, gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_CAPS_ANY));
  GST_BASE_SRC_CLASS(type_class)->start = [](GstBaseSrc* self) -> gboolean {
    return is_plugged_in(self);
  };
  GST_BASE_SRC_CLASS(type_class)->get_caps = [](GstBaseSrc* self, GstCaps*) {
    const auto device = read_device(self);
    return gst_caps_from_string(device ? device->first.c_str() : "ANY");
  };
  GST_PUSH_SRC_CLASS(type_class)->create = [](GstPushSrc* self, GstBuffer** buffer) {
    g_usleep(G_USEC_PER_SEC / 30);
    const auto device = read_device(self);
    if (!device) {
      is_plugged_in(self);
      return GST_FLOW_ERROR;
    }
    *buffer = gst_buffer_new_memdup(device->second.data(), device->second.size());
    return GST_FLOW_OK;
  };
}

void init_webcam(GTypeInstance* instance, gpointer /*type_class*/) {
  auto* self = reinterpret_cast<GstBaseSrc*>(instance);
  gst_base_src_set_live(self, TRUE);
  gst_base_src_set_format(self, GST_FORMAT_TIME);
  gst_base_src_set_do_timestamp(self, TRUE);
}

void init_uri_handler(gpointer interface, gpointer /*data*/) {
  auto* handler = static_cast<GstURIHandlerInterface*>(interface);
  handler->get_type = [](GType) { return GST_URI_SRC; };
  handler->get_protocols = [](GType) -> const gchar* const* {
    static constexpr std::array<const gchar*, 2> kProtocols{"v4l2", nullptr};
    return kProtocols.data();
  };
  handler->set_uri = [](GstURIHandler* self, const gchar* uri, GError**) -> gboolean {
    auto& path = reinterpret_cast<Webcam*>(self)->path;
    g_strlcpy(path.data(), uri + std::strlen("v4l2://"), path.size());
    return TRUE;
  };
}

}  // namespace

void register_stand_in_webcam() {
  const GType type =
      g_type_register_static_simple(GST_TYPE_PUSH_SRC, "StandInWebcam", sizeof(GstPushSrcClass),
                                    init_webcam_class, sizeof(Webcam), init_webcam, {});
  const GInterfaceInfo handler{init_uri_handler};
  g_type_add_interface_static(type, GST_TYPE_URI_HANDLER, &handler);
  gst_element_register(nullptr, "standinwebcam", GST_RANK_PRIMARY + 1, type);
}

}  // namespace cudavision::harness
