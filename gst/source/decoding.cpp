#include "source/decoding.h"

#include <algorithm>
#include <format>
#include <span>

#include "common/object.h"
#include "source/parts.h"

namespace cudavision {
namespace {

// GstAutoplugSelectResult, which has no public header.
constexpr int kTry = 0;
constexpr int kSkip = 2;

std::string_view text_in(const GstCaps* caps, const char* field) {
  const char* text = gst_structure_get_string(gst_caps_get_structure(caps, 0), field);
  return text != nullptr ? text : "";
}

int number_in(const GstCaps* caps, const char* field, int otherwise) {
  gst_structure_get_int(gst_caps_get_structure(caps, 0), field, &otherwise);
  return otherwise;
}

// nvjpegdec's caps take every JPEG, but it decodes only baseline YCbCr, and always into 4:2:0.
// RTP carries no other kind, and does not say so.
bool suits_hardware(const GstCaps* jpeg) {
  const std::string_view sampling = text_in(jpeg, "sampling");
  const bool is_from_rtp = sampling.empty() && text_in(jpeg, "colorspace").empty();
  return number_in(jpeg, "sof-marker", 0) == 0 &&
         (is_from_rtp || sampling == "YCbCr-4:2:0" || sampling == "YCbCr-4:2:2") &&
         number_in(jpeg, "width", 1) % 2 == 0 && number_in(jpeg, "height", 1) % 2 == 0;
}

bool is_nvidias(GstElementFactory* factory) {
  return g_strcmp0(gst_plugin_feature_get_plugin_name(GST_PLUGIN_FEATURE(factory)), "nvcodec") == 0;
}

// Parsers, then NVDEC, then the rest. By rank alone, jpegdec would come before nvjpegdec.
GValueArray* with_nvidias_first(const GValueArray* factories) {
  G_GNUC_BEGIN_IGNORE_DEPRECATIONS
  GValueArray* sorted = g_value_array_copy(factories);
  G_GNUC_END_IGNORE_DEPRECATIONS
  std::ranges::stable_sort(
      std::span(sorted->values, sorted->n_values), {}, [](const GValue& value) {
        auto* factory = GST_ELEMENT_FACTORY_CAST(g_value_get_object(&value));
        return !gst_element_factory_list_is_type(factory, GST_ELEMENT_FACTORY_TYPE_DECODER) ? 0
               : is_nvidias(factory)                                                        ? 1
                                                                                            : 2;
      });
  return sorted;
}

// JPEG is full-range BT.601, but nvjpegdec says so only if it is told.
GstPadProbeReturn add_jpeg_colorimetry(GstPadProbeInfo& info) {
  if (const GstCaps* given = new_caps_in(info)) {
    const MiniRef<GstEvent> replaced(GST_PAD_PROBE_INFO_EVENT(&info));
    const MiniRef<GstCaps> caps(gst_caps_copy(given));
    gst_caps_set_simple(caps.get(), "colorimetry", G_TYPE_STRING, "1:4:0:0", nullptr);
    info.data = gst_event_new_caps(caps.get());
  }
  return GST_PAD_PROBE_OK;
}

bool is_wanted(const Decoding& decoding, const GstCaps* caps, GstElementFactory* factory) {
  const std::string_view name = GST_OBJECT_NAME(factory);
  if (is_nvidias(factory)) {
    // Each GPU has its own elements, such as nvh264dec and nvh264device1dec.
    return decoding.cuda_device &&
           (*decoding.cuda_device == 0
                ? name.find("device") == std::string_view::npos
                : name.ends_with(std::format("device{}dec", *decoding.cuda_device))) &&
           (media_type(caps) != "image/jpeg" || suits_hardware(caps));
  }
  // libav's decoder is next in line. jpegdec fails on the grey files that claim to be subsampled.
  const std::string_view colors = text_in(caps, "colorspace");
  return name != "jpegdec" || (colors != "CMYK" && colors != "YCCK" &&
                               (colors != "GRAY" || !is_installed("avdec_mjpeg")));
}

}  // namespace

bool is_decoder(GstElement* element) {
  GstElementFactory* factory = element != nullptr ? gst_element_get_factory(element) : nullptr;
  return factory != nullptr &&
         gst_element_factory_list_is_type(factory, GST_ELEMENT_FACTORY_TYPE_DECODER);
}

void Decoding::steer(GstElement* decodebin, GstElement* source) const {
  on_signal<GstPad*, GstCaps*, GstElementFactory*>(
      decodebin, "autoplug-select",
      [decoding = *this](GstPad*, GstCaps* caps, GstElementFactory* factory) {
        return is_wanted(decoding, caps, factory) ? kTry : kSkip;
      });
  on_signal<GstPad*, GstCaps*, GValueArray*>(
      decodebin, "autoplug-sort",
      [](GstPad*, GstCaps*, GValueArray* factories) { return with_nvidias_first(factories); });
  on_signal<GstBin*, GstElement*>(
      decodebin, "deep-element-added", [source](GstBin*, GstElement* part) {
        if (!is_decoder(part)) {
          return;
        }
        const std::string name = GST_OBJECT_NAME(gst_element_get_factory(part));
        log_decision(source, "decoder: " + name);
        if (name.starts_with("nvjpeg")) {
          add_probe(pad_of(part, "sink").get(), GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
                    add_jpeg_colorimetry);
        }
      });
  // Sound comes out as it is, and is left unlinked.
  on_signal<GstPad*, GstCaps*>(
      decodebin, "autoplug-continue",
      [](GstPad*, GstCaps* caps) -> gboolean { return !media_type(caps).starts_with("audio/"); });
  // A decoder chooses its memory before its pad is linked, and would download its first frames.
  on_signal<GstPad*, GstElement*, GstQuery*>(
      decodebin, "autoplug-query",
      [raw = raw_caps()](GstPad*, GstElement* element, GstQuery* query) -> gboolean {
        if (GST_QUERY_TYPE(query) != GST_QUERY_CAPS || !is_decoder(element)) {
          return FALSE;
        }
        GstCaps* filter = nullptr;
        gst_query_parse_caps(query, &filter);
        MiniRef<GstCaps> caps(gst_caps_from_string(raw));
        if (filter != nullptr) {
          caps.reset(gst_caps_intersect_full(caps.get(), filter, GST_CAPS_INTERSECT_FIRST));
        }
        gst_query_set_caps_result(query, caps.get());
        return TRUE;
      });
}

}  // namespace cudavision
