// Takes v4l2src's place. Its "device" is a file with the caps of its modes. Beside that lies one
// frame for each mode, which it repeats 30 times a second. Removing the file unplugs it.
#include <gst/base/gstpushsrc.h>

#include <array>
#include <cstring>
#include <format>
#include <map>

#include "harness.h"

namespace cudavision::harness {
namespace {

struct Webcam {
  GstPushSrc parent;
  std::array<char, 4096> path;
};

std::optional<std::string> read_device(void* element, const std::string& suffix = "") {
  gchar* data = nullptr;
  gsize size = 0;
  const std::string path = static_cast<Webcam*>(element)->path.data() + suffix;
  if (!g_file_get_contents(path.c_str(), &data, &size, nullptr)) {
    return std::nullopt;
  }
  return std::string(OwnedString(data).get(), size);
}

bool is_plugged_in(void* element) {
  const bool is_there = read_device(element).has_value();
  if (!is_there) {
    GST_ELEMENT_ERROR(element, RESOURCE, NOT_FOUND, ("No such device"), (nullptr));
  }
  return is_there;
}

// As v4l2src does: the rate nearest to 120 frames/s, and then the size nearest to 3840x2160.
GstCaps* choose_mode(GstBaseSrc* /*self*/, GstCaps* given) {
  const MiniRef<GstCaps> caps(gst_caps_normalize(given));
  std::map<std::pair<int, int>, guint> by_distance;
  for (guint index = 0; index < gst_caps_get_size(caps.get()); ++index) {
    int width = 0;
    int height = 0;
    int frames = 0;
    int seconds = 1;
    gst_structure_get(gst_caps_get_structure(caps.get(), index), "width", G_TYPE_INT, &width,
                      "height", G_TYPE_INT, &height, "framerate", GST_TYPE_FRACTION, &frames,
                      &seconds, nullptr);
    by_distance.emplace(
        std::pair(std::abs(frames / seconds - 120), std::abs(width * height - 3840 * 2160)), index);
  }
  return gst_caps_copy_nth(caps.get(), by_distance.begin()->second);
}

std::optional<std::string> read_frame(GstPushSrc* self) {
  const MiniRef<GstCaps> caps(gst_pad_get_current_caps(GST_BASE_SRC_PAD(self)));
  const GstStructure* mode = gst_caps_get_structure(caps.get(), 0);
  int width = 0;
  gst_structure_get_int(mode, "width", &width);
  return read_device(self, std::format("-{:.5}-{}", gst_structure_get_name(mode), width));
}

void init_webcam_class(gpointer type_class, gpointer /*data*/) {
  GstElementClass* element_class = GST_ELEMENT_CLASS(type_class);
  gst_element_class_set_static_metadata(element_class, "Stand-in webcam", "Source", "-", "-");
  gst_element_class_add_pad_template(
      element_class, gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_CAPS_ANY));
  GST_BASE_SRC_CLASS(type_class)->start = [](GstBaseSrc* self) -> gboolean {
    return is_plugged_in(self);
  };
  GST_BASE_SRC_CLASS(type_class)->get_caps = [](GstBaseSrc* self, GstCaps* filter) {
    const auto device = read_device(self);
    MiniRef<GstCaps> caps(gst_caps_from_string(device ? device->c_str() : "ANY"));
    return filter != nullptr ? gst_caps_intersect(filter, caps.get()) : caps.release();
  };
  GST_BASE_SRC_CLASS(type_class)->fixate = choose_mode;
  GST_PUSH_SRC_CLASS(type_class)->create = [](GstPushSrc* self, GstBuffer** buffer) {
    g_usleep(G_USEC_PER_SEC / 30);
    const auto frame = is_plugged_in(self) ? read_frame(self) : std::nullopt;
    if (!frame) {
      return GST_FLOW_ERROR;
    }
    *buffer = gst_buffer_new_memdup(frame->data(), frame->size());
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
  handler->get_uri = [](GstURIHandler* self) {
    return g_strconcat("v4l2://", reinterpret_cast<Webcam*>(self)->path.data(), nullptr);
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
