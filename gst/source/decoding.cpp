#include "source/decoding.h"

#include <gst/base/gsttypefindhelper.h>
#include <gst/video/video.h>

#include <algorithm>
#include <atomic>
#include <format>
#include <span>

#include "common/object.h"
#include "readers/regex.h"
#include "source/decoder_loan.h"
#include "source/parts.h"
#include "source/photo/header.h"

namespace cudavision {
namespace {

// nvjpegdec's caps take every JPEG, but it decodes only baseline 4:2:0. RTP does not tell its
// sampling, so there it is tried.
bool suits_hardware(const GstCaps* jpeg) {
  const std::string_view sampling = text_in(jpeg, "sampling");
  const bool is_from_rtp = sampling.empty() && text_in(jpeg, "colorspace").empty();
  return number_in(jpeg, "sof-marker", 0) == 0 && (is_from_rtp || sampling == "YCbCr-4:2:0") &&
         number_in(jpeg, "width", 1) % 2 == 0 && number_in(jpeg, "height", 1) % 2 == 0;
}

// Each GPU has its own decoders. The number in a name such as nvh264device1dec does not tell which
// GPU that is, as it counts only those that have the codec.
bool runs_on(int device, GstElementFactory* factory) {
  GstElement* made = gst_element_factory_create(factory, nullptr);
  const ObjectRef<void> decoder(made != nullptr ? gst_object_ref_sink(made) : nullptr);
  int own = -1;
  if (decoder) {
    g_object_get(made, "cuda-device-id", &own, nullptr);
  }
  return own == device;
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

void make_lending(GValueArray* factories, const GstCaps* caps) {
  for (GValue& value : std::span(factories->values, factories->n_values)) {
    auto* factory = GST_ELEMENT_FACTORY_CAST(g_value_get_object(&value));
    if (const auto lending = is_nvidias(factory) ? lending_factory(factory, caps) : nullptr) {
      g_value_set_object(&value, lending.get());
    }
  }
}

// JPEG is full-range BT.601, but nvjpegdec says so only if it is told.
void add_jpeg_colorimetry(GstCaps* caps) {
  gst_caps_set_simple(caps, "colorimetry", G_TYPE_STRING, "1:4:0:0", nullptr);
}

// The first 64 bits of a VP9 frame. Nothing, unless it is a key frame.
std::optional<bool> is_full_range_vp9(std::uint64_t bits) {
  const auto next = [&](int count) { return std::exchange(bits, bits << count) >> (64 - count); };
  next(2);
  const std::uint64_t low_bit = next(1);
  const std::uint64_t profile = low_bit + 2 * next(1);
  constexpr std::uint64_t kSyncCode = 0x498342;
  if (next(profile == 3 ? 3 : 2) != 0 || (next(26) & 0xFFFFFF) != kSyncCode) {
    return std::nullopt;
  }
  constexpr std::uint64_t kRgb = 7;
  return (next(profile >= 2 ? 4 : 3) & 7) != kRgb && next(1) == 1;
}

// Where the stream names no matrix, vp9parse and vp9dec pass over its range too.
void keep_vp9_range(GstElement* decoder) {
  const auto is_full = std::make_shared<std::atomic<bool>>();
  add_probe(pad_of(decoder, "sink").get(), GST_PAD_PROBE_TYPE_BUFFER,
            [is_full](GstPadProbeInfo& info) {
              guint64 start = 0;
              gst_buffer_extract(GST_PAD_PROBE_INFO_BUFFER(&info), 0, &start, sizeof start);
              *is_full = is_full_range_vp9(GUINT64_FROM_BE(start)).value_or(*is_full);
              return GST_PAD_PROBE_OK;
            });
  amend_caps(pad_of(decoder, "src").get(), [is_full](GstCaps* caps) {
    if (*is_full) {
      set_full_range(caps);
    }
  });
}

void check_encoded_frames(const GstCaps* caps) {
  check_claimed_size(std::max(number_in(caps, "width", 0), 0),
                     std::max(number_in(caps, "height", 0), 0));
  // jpegdec leaves their colours unset, and avdec_mjpeg crashes (GStreamer 1.28.1).
  if (media_type(caps) == "image/jpeg" && text_in(caps, "sampling").starts_with("YCbCr-4:1")) {
    throw std::runtime_error(
        "GStreamer misreads JPEG that is sampled as 4:1:1 or 4:1:0. Encode it as 4:2:0.");
  }
}

// Before the decoder takes memory for such a frame.
void refuse_unfit_frames(GstElement* decoder) {
  add_probe(pad_of(decoder, "sink").get(), GST_PAD_PROBE_TYPE_DATA_DOWNSTREAM,
            [decoder, is_refused = false](GstPadProbeInfo& info) mutable {
              try {
                if (const GstCaps* caps = new_caps_in(info)) {
                  check_encoded_frames(caps);
                }
              } catch (const std::runtime_error& error) {
                is_refused = true;
                post_stream_error(decoder, error.what());
              }
              return is_refused ? GST_PAD_PROBE_DROP : GST_PAD_PROBE_OK;
            });
}

// Caps tell only the proportions of a JPEG's blocks, so the first picture is asked.
void note_tall_chroma_blocks(GstPad* pad, const std::shared_ptr<std::atomic<bool>>& are_tall) {
  add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER, [are_tall](GstPadProbeInfo& info) {
    std::string picture;
    append(picture, GST_PAD_PROBE_INFO_BUFFER(&info));
    const PhotoHeader header = read_photo_header("image/jpeg", picture);
    if (header.has_tall_chroma_blocks) {
      *are_tall = true;
    }
    return header.width > 0 ? GST_PAD_PROBE_REMOVE : GST_PAD_PROBE_OK;
  });
}

// jpegdec puts the colours of tall blocks in the wrong rows, and fails on the grey files that claim
// to be subsampled. avdec_mjpeg is next in line, but crashes on 4:4:0 (GStreamer 1.28.1).
bool suits_software(std::string_view decoder, const GstCaps* jpeg, bool has_tall_chroma_blocks) {
  if (text_in(jpeg, "sampling") == "YCbCr-4:4:0") {
    return decoder != "avdec_mjpeg";
  }
  const std::string_view colors = text_in(jpeg, "colorspace");
  const bool prefers_libav =
      (has_tall_chroma_blocks || colors == "GRAY") && is_installed("avdec_mjpeg");
  return decoder != "jpegdec" || (colors != "CMYK" && colors != "YCCK" && !prefers_libav);
}

bool is_wanted(const Decoding& decoding, const GstCaps* caps, GstElementFactory* factory,
               bool has_tall_chroma_blocks) {
  const bool is_jpeg = media_type(caps) == "image/jpeg";
  if (is_nvidias(factory)) {
    return decoding.cuda_device && runs_on(*decoding.cuda_device, factory) &&
           (!is_jpeg || suits_hardware(caps));
  }
  return !is_jpeg || suits_software(GST_OBJECT_NAME(factory), caps, has_tall_chroma_blocks);
}

bool is_named_like_a_photo(const std::string& path) {
  const OwnedString ending(g_ascii_strdown(path.substr(path.rfind('.') + 1).c_str(), -1));
  const MiniRef<GstCaps> type(gst_type_find_helper_for_extension(nullptr, ending.get()));
  return type && gst_caps_get_size(type.get()) > 0 && media_type(type.get()).starts_with("image/");
}

bool is_of_kind(GstElement* element, GstElementFactoryListType kind) {
  GstElementFactory* factory = element != nullptr ? gst_element_get_factory(element) : nullptr;
  return factory != nullptr && gst_element_factory_list_is_type(factory, kind);
}

}  // namespace

void set_full_range(GstCaps* caps) {
  GstVideoInfo video;
  if (gst_video_info_from_caps(&video, caps)) {
    video.colorimetry.range = GST_VIDEO_COLOR_RANGE_0_255;
    const OwnedString text(gst_video_colorimetry_to_string(&video.colorimetry));
    gst_caps_set_simple(caps, "colorimetry", G_TYPE_STRING, text.get(), nullptr);
  }
}

std::string without_decoder(const std::set<std::string>& types) {
  const Regex before_codec("^(video|image)/(x-|gst-libav-)?");
  std::string list;
  for (const std::string& type : types) {
    const std::string codec = before_codec.replace(type, "");
    const OwnedString name(g_ascii_strup(codec.c_str(), -1));
    list += list.empty() ? "" : " and ";
    list += codec == type ? type : std::format("{} ({})", name.get(), type);
  }
  return list + ", for which no decoder is installed. `cudavision doctor` lists the decoders.";
}

std::future<void> load_decoders_early(const Address& address) {
  const ObjectRef<GstPlugin> plugin(gst_registry_find_plugin(gst_registry_get(), "nvcodec"));
  if (!plugin || gst_plugin_is_loaded(plugin.get()) || is_named_like_a_photo(address.path)) {
    return {};
  }
  return std::async(std::launch::async,
                    [] { const ObjectRef<GstPlugin> loaded(gst_plugin_load_by_name("nvcodec")); });
}

bool is_nvidias(GstElementFactory* factory) {
  return is_lending(factory) ||
         g_strcmp0(gst_plugin_feature_get_plugin_name(GST_PLUGIN_FEATURE(factory)), "nvcodec") == 0;
}

bool is_decoder(GstElement* element) {
  return is_of_kind(element, GST_ELEMENT_FACTORY_TYPE_DECODER);
}

bool is_demuxer(GstElement* element) {
  return is_of_kind(element, GST_ELEMENT_FACTORY_TYPE_DEMUXER);
}

void Decoding::steer(GstElement* decodebin, GstElement* source, DecoderLoan* loan) const {
  const auto are_tall = std::make_shared<std::atomic<bool>>();
  on_signal<GstPad*, GstCaps*, GstElementFactory*>(
      decodebin, "autoplug-select",
      [decoding = *this, are_tall, loan](GstPad*, GstCaps* caps, GstElementFactory* factory) {
        if (!is_wanted(decoding, caps, factory, *are_tall)) {
          return kSkipFactory;
        }
        if (loan != nullptr && is_lending(factory)) {
          loan->prepare(factory, caps, decoding.raw_caps());
        }
        return kTryFactory;
      });
  on_signal<GstPad*, GstCaps*, GValueArray*>(
      decodebin, "autoplug-sort", [loan](GstPad*, GstCaps* caps, GValueArray* factories) {
        GValueArray* sorted = with_nvidias_first(factories);
        if (loan != nullptr) {
          make_lending(sorted, caps);
        }
        return sorted;
      });
  on_signal<GstBin*, GstElement*>(
      decodebin, "deep-element-added", [source, are_tall, loan](GstBin*, GstElement* part) {
        if (std::string_view(G_OBJECT_TYPE_NAME(part)) == "GstJpegParse") {
          const ObjectRef<GstPad> input = pad_of(part, "sink");
          note_tall_chroma_blocks(input.get(), are_tall);
          // Webcams claim a limited range for their JPEG, which libav's decoder would believe.
          amend_caps(input.get(), [](GstCaps* caps) {
            gst_structure_remove_field(gst_caps_get_structure(caps, 0), "colorimetry");
          });
        }
        if (!is_decoder(part)) {
          return;
        }
        const std::string name = GST_OBJECT_NAME(gst_element_get_factory(part));
        if (loan != nullptr && loan->note_added(part)) {
          log_decision(source, std::format("decoder: {}, from an earlier file", name));
          return;  // it has its probes
        }
        log_decision(source, "decoder: " + name);
        if (name.starts_with("nvjpeg")) {
          amend_caps(pad_of(part, "sink").get(), add_jpeg_colorimetry);
        }
        if (name.find("vp9") != std::string::npos) {
          keep_vp9_range(part);
        }
        refuse_unfit_frames(part);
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
