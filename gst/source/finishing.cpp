#include "source/finishing.h"

#include <gst/video/video.h>

#include <variant>

#include "common/errors.h"
#include "common/object.h"
#include "element/filter.h"
#include "gpu/caps.h"
#include "source/parts.h"

namespace cudavision {
namespace {

// Takes frames to CUDA memory. Unlike cudaupload, it needs no nvcodec.
// The base class copies a frame whenever the two pads' memory differs.
class Upload : public Filter<std::monostate> {
 public:
  static constexpr ElementNames kNames{"cudavisionupload", "GstCudaVisionUpload", "CUDA upload",
                                       "Filter/Video/Hardware", "Copies frames to the GPU"};

  static void declare(Properties<Settings>& /*table*/) {}

  Work prepare(const FrameInfo& /*frame*/) override { return Work::kNone; }
};

std::string caps_text(const MiniRef<GstCaps>& caps) {
  return OwnedString(gst_caps_to_string(caps.get())).get();
}

void put_on_white(GstVideoFrame& frame) {
  for (int y = 0; y < GST_VIDEO_FRAME_HEIGHT(&frame); ++y) {
    auto* pixel = static_cast<guint8*>(GST_VIDEO_FRAME_PLANE_DATA(&frame, 0)) +
                  std::ptrdiff_t{y} * GST_VIDEO_FRAME_PLANE_STRIDE(&frame, 0);
    for (int x = 0; x < GST_VIDEO_FRAME_WIDTH(&frame); ++x, pixel += 4) {
      const int alpha = std::exchange(pixel[3], 255);
      for (int channel = 0; channel < 3; ++channel) {
        pixel[channel] = 255 - ((255 - pixel[channel]) * alpha + 127) / 255;
      }
    }
  }
}

// GStreamer's converters throw away all of a colorimetry that has no matrix, and with it a full
// range. They also guess the matrix from the height, which a turn changes. Grey that has no
// matrix they turn red.
void complete_colorimetry(GstCaps* caps) {
  GstVideoInfo video;
  if (!gst_video_info_from_caps(&video, caps) || GST_VIDEO_INFO_IS_RGB(&video)) {
    return;
  }
  GstVideoColorimetry color = video.colorimetry;
  if (const char* text = gst_structure_get_string(gst_caps_get_structure(caps, 0), "colorimetry")) {
    gst_video_colorimetry_from_string(&color, text);
    color.matrix =
        GST_VIDEO_INFO_IS_GRAY(&video) ? GST_VIDEO_COLOR_MATRIX_BT601 : video.colorimetry.matrix;
  }
  const OwnedString text(gst_video_colorimetry_to_string(&color));
  gst_caps_set_simple(caps, "colorimetry", G_TYPE_STRING, text.get(), nullptr);
}

void mend_description(GstCaps* caps) {
  // avidemux works it out with the height, which is negative if the top row comes first.
  int wide = 1;
  int high = 1;
  gst_structure_get_fraction(gst_caps_get_structure(caps, 0), "pixel-aspect-ratio", &wide, &high);
  if (wide < 0) {
    gst_caps_set_simple(caps, "pixel-aspect-ratio", GST_TYPE_FRACTION, -wide, high, nullptr);
  }
  complete_colorimetry(caps);
}

// CUDA memory has no grey formats. videoconvert would choose limited-range YUV for them, and not
// convert the range.
void send_gray_as_rgb(GstElement* converter, GstElement* filter, const std::string& usual_caps) {
  add_probe(pad_of(converter, "sink").get(), GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
            [=, was_gray = false](GstPadProbeInfo& info) mutable {
              const GstCaps* caps = new_caps_in(info);
              if (caps == nullptr) {
                return GST_PAD_PROBE_OK;
              }
              GstVideoInfo video;
              const bool is_gray =
                  gst_video_info_from_caps(&video, caps) && GST_VIDEO_INFO_IS_GRAY(&video);
              if (is_gray != std::exchange(was_gray, is_gray)) {
                gst_util_set_object_arg(G_OBJECT(filter), "caps",
                                        is_gray ? "video/x-raw,format=RGBx" : usual_caps.c_str());
              }
              return GST_PAD_PROBE_OK;
            });
}

// What a part dropped for being late would not be counted.
GstElement* add_patient_part(GstElement* bin, const char* factory,
                             std::initializer_list<Setting> settings) {
  GstElement* part = add_part(bin, factory, settings);
  gst_util_set_object_arg(G_OBJECT(part), "qos", "false");
  return part;
}

bool asks_for_turning(GstEvent* event) {
  GstTagList* tags = nullptr;
  if (GST_EVENT_TYPE(event) == GST_EVENT_TAG) {
    gst_event_parse_tag(event, &tags);
  }
  GstVideoOrientationMethod turn = GST_VIDEO_ORIENTATION_IDENTITY;
  return tags != nullptr && gst_video_orientation_from_tag(tags, &turn) &&
         turn != GST_VIDEO_ORIENTATION_IDENTITY;
}

// videoflip takes no CUDA memory even if it has nothing to do, so it comes in only with a tag.
void insert_flip_on_demand(GstElement* bin, GstElement* before, GstElement* after) {
  add_probe(pad_of(before, "sink").get(), GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
            [=](GstPadProbeInfo& info) {
              if (!asks_for_turning(GST_PAD_PROBE_INFO_EVENT(&info))) {
                return GST_PAD_PROBE_OK;
              }
              reporting_errors(bin, [&] {
                // It lacks P010 too. videoconvert's own choice for that would end as 8 bits.
                const std::vector parts{
                    add_patient_part(bin, "videoconvert", {{"dither", "none"}}),
                    add_part(bin, "capsfilter", {{"caps", caps_text(supported_caps(false))}}),
                    add_patient_part(bin, "videoflip", {{"video-direction", "auto"}})};
                gst_element_unlink(before, after);
                link_in_order({before, parts[0], parts[1], parts[2], after});
                for (GstElement* part : parts) {
                  gst_element_sync_state_with_parent(part);
                }
              });
              return GST_PAD_PROBE_REMOVE;
            });
}

}  // namespace

void add_finishing(GstElement* bin, bool on_gpu, std::vector<GstElement*>& chain) {
  const auto add = [&](const char* factory, std::initializer_list<Setting> settings = {}) {
    return chain.emplace_back(add_patient_part(bin, factory, settings));
  };
  const std::string formats =
      (on_gpu ? "video/x-raw(memory:CUDAMemory); " : "") + caps_text(supported_caps(false));
  GstElement* converter = add("videoconvert", {{"dither", "none"}});
  GstElement* filter = add("capsfilter", {{"caps", formats}});
  amend_caps(pad_of(converter, "sink").get(), mend_description);
  if (!on_gpu) {
    log_decision(bin, "memory: system");
    add("videoflip", {{"video-direction", "auto"}});
    add("videoconvertscale", {{"method", "bilinear2"}});
    return;
  }
  send_gray_as_rgb(converter, filter, formats);
  if (is_installed("cudaconvertscale")) {
    log_decision(bin, "memory: CUDA");
    add("cudaupload");
    add("cudaconvertscale", {{"video-direction", "auto"}});
    return;
  }
  // That is missing where NVRTC is. Frames that need any work then go through the host.
  log_decision(bin, "memory: CUDA, but converted on the host");
  GstElement* before = is_installed("cudadownload") ? add("cudadownload") : filter;
  insert_flip_on_demand(bin, before, add("videoconvertscale", {{"method", "bilinear2"}}));
  chain.push_back(GST_ELEMENT(g_object_new(type_of<Upload>(), "qos", FALSE, nullptr)));
  gst_bin_add(GST_BIN(bin), chain.back());
  add("capsfilter", {{"caps", "video/x-raw(memory:CUDAMemory)"}});
}

void add_flattening(GstElement* bin, std::vector<GstElement*>& chain) {
  chain.push_back(add_part(bin, "videoconvert", {{"dither", "none"}}));
  chain.push_back(add_part(bin, "capsfilter", {{"caps", "video/x-raw,format=RGBA"}}));
  const ObjectRef<GstPad> output = pad_of(chain.back(), "src");
  add_probe(output.get(), GST_PAD_PROBE_TYPE_BUFFER, [pad = output.get()](GstPadProbeInfo& info) {
    info.data = gst_buffer_make_writable(GST_PAD_PROBE_INFO_BUFFER(&info));
    GstVideoInfo video;
    GstVideoFrame frame;
    if (gst_video_info_from_caps(&video, MiniRef<GstCaps>(gst_pad_get_current_caps(pad)).get()) &&
        gst_video_frame_map(&frame, &video, GST_PAD_PROBE_INFO_BUFFER(&info), GST_MAP_READWRITE)) {
      const std::unique_ptr<GstVideoFrame, Releaser<gst_video_frame_unmap>> mapped(&frame);
      put_on_white(frame);
    }
    return GST_PAD_PROBE_OK;
  });
}

}  // namespace cudavision
