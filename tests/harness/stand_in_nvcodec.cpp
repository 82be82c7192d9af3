// Takes nvcodec's place, with two GPUs' VP8 decoders whose names do not tell their GPUs. They
// decode in software. As in nvcodec, there are none while CUDA_VISIBLE_DEVICES is empty.
#include <gst/video/video.h>

#include <array>

namespace {

struct Decoder {
  const char* name;
  guint device;
};

constexpr std::array kDecoders{Decoder{"nvvp8dec", 1}, Decoder{"nvvp8device1dec", 0}};

GstVideoDecoderClass* software_class = nullptr;

// As in nvcodec, a session lasts from the first frame until the decoder stops or closes.
gboolean set_session(GstVideoDecoder* decoder, bool is_open) {
  if ((g_object_get_data(G_OBJECT(decoder), "session") != nullptr) != is_open) {
    g_printerr("A session %s.\n", is_open ? "begins" : "ends");
    g_object_set_data(G_OBJECT(decoder), "session", is_open ? decoder : nullptr);
  }
  return TRUE;
}

void add_sessions(GstVideoDecoderClass* decoder_class) {
  software_class = GST_VIDEO_DECODER_CLASS(g_type_class_peek_parent(decoder_class));
  decoder_class->open = [](GstVideoDecoder*) -> gboolean { return TRUE; };
  decoder_class->handle_frame = [](GstVideoDecoder* decoder, GstVideoCodecFrame* frame) {
    set_session(decoder, true);
    return software_class->handle_frame(decoder, frame);
  };
  decoder_class->stop = [](GstVideoDecoder* decoder) -> gboolean {
    return software_class->stop(decoder) && set_session(decoder, false);
  };
  decoder_class->close = [](GstVideoDecoder* decoder) { return set_session(decoder, false); };
}

void init_decoder_class(gpointer type_class, gpointer data) {
  if (GST_IS_VIDEO_DECODER_CLASS(type_class)) {
    add_sessions(GST_VIDEO_DECODER_CLASS(type_class));
  }
  GObjectClass* object_class = G_OBJECT_CLASS(type_class);
  object_class->get_property = [](GObject*, guint id, GValue* value, GParamSpec*) {
    g_value_set_uint(value, id - 1);
  };
  // As in nvcodec, the default says nothing.
  g_object_class_install_property(
      object_class, static_cast<const Decoder*>(data)->device + 1,
      g_param_spec_uint("cuda-device-id", "-", "-", 0, G_MAXINT, 0, G_PARAM_READABLE));
  gst_element_class_set_static_metadata(GST_ELEMENT_CLASS(type_class), "Stand-in decoder",
                                        "Codec/Decoder/Video/Hardware", "-", "-");
}

gboolean register_decoders(GstPlugin* plugin) {
  if (g_strcmp0(g_getenv("CUDA_VISIBLE_DEVICES"), "") == 0) {
    return TRUE;
  }
  // The registry's scanner knows no other plugin.
  GstElement* software = gst_element_factory_make("vp8dec", nullptr);
  GTypeQuery parent;
  g_type_query(software != nullptr ? G_OBJECT_TYPE(software) : GST_TYPE_ELEMENT, &parent);
  gst_clear_object(&software);
  for (const Decoder& decoder : kDecoders) {
    const GTypeInfo info{.class_size = static_cast<guint16>(parent.class_size),
                         .class_init = init_decoder_class,
                         .class_data = &decoder,
                         .instance_size = static_cast<guint16>(parent.instance_size)};
    gst_element_register(plugin, decoder.name, GST_RANK_PRIMARY + 1,
                         g_type_register_static(parent.type, decoder.name, &info, {}));
  }
  return TRUE;
}

}  // namespace

GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, nvcodec, "Stand-in decoders",
                  register_decoders, VERSION, "MIT/X11", PACKAGE, "-")
