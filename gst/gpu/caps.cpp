#include "gpu/caps.h"

#include <gst/cuda/gstcuda.h>

#include <stdexcept>
#include <string>

namespace cudavision {
namespace {

constexpr const char* kCudaMemory = GST_CAPS_FEATURE_MEMORY_CUDA_MEMORY;
constexpr const char* kSystemMemory = GST_CAPS_FEATURE_MEMORY_SYSTEM_MEMORY;

// Caps that take any memory do not name it.
bool names_cuda(const GstCaps* caps, guint index) {
  const GstCapsFeatures* features = gst_caps_get_features(caps, index);
  return !gst_caps_features_is_any(features) && gst_caps_features_contains(features, kCudaMemory);
}

MiniRef<GstCaps> filter_by_memory(GstCaps* caps, bool cuda) {
  MiniRef<GstCaps> kept(gst_caps_new_empty());
  for (guint index = 0; index < gst_caps_get_size(caps); ++index) {
    if (names_cuda(caps, index) == cuda) {
      gst_caps_append(kept.get(), gst_caps_copy_nth(caps, index));
    }
  }
  return kept;
}

MiniRef<GstCaps> in_memory(const GstCaps* caps, const char* memory) {
  MiniRef<GstCaps> moved(gst_caps_copy(caps));
  gst_caps_set_features_simple(moved.get(), gst_caps_features_new_single(memory));
  return moved;
}

MiniRef<GstCaps> merged(MiniRef<GstCaps> first, MiniRef<GstCaps> second) {
  return MiniRef<GstCaps>(gst_caps_merge(first.release(), second.release()));
}

MiniRef<GstCaps> intersected(GstCaps* preferred, GstCaps* other) {
  return MiniRef<GstCaps>(gst_caps_intersect_full(preferred, other, GST_CAPS_INTERSECT_FIRST));
}

MiniRef<GstCaps> formats_in(const char* memory) {
  std::string names;
  for (const Format& format : kFormats) {
    // Upstream's CUDA memory has no grey formats.
    if (memory != kCudaMemory || format.family != ColorFamily::kGray) {
      names += (names.empty() ? "" : ", ") + std::string(format.name);
    }
  }
  const std::string text = "video/x-raw, format = {" + names +
                           "}, width = " GST_VIDEO_SIZE_RANGE ", height = " GST_VIDEO_SIZE_RANGE
                           ", framerate = " GST_VIDEO_FPS_RANGE;
  return in_memory(MiniRef<GstCaps>(gst_caps_from_string(text.c_str())).get(), memory);
}

GstVideoInfo parse(GstCaps* caps) {
  // GStreamer refuses a size whose bytes overflow, without saying why.
  int width = 1;
  int height = 1;
  gst_structure_get(gst_caps_get_structure(caps, 0), "width", G_TYPE_INT, &width, "height",
                    G_TYPE_INT, &height, nullptr);
  check_size(width, height);
  GstVideoInfo info;
  if (!gst_video_info_from_caps(&info, caps)) {
    throw std::invalid_argument(std::string("These caps do not describe a frame: ") +
                                OwnedString(gst_caps_to_string(caps)).get());
  }
  // Where YUV names no matrix, GStreamer also forgets the range and the rest that it does name.
  const char* text = gst_structure_get_string(gst_caps_get_structure(caps, 0), "colorimetry");
  if (GstVideoColorimetry named{}; text != nullptr && GST_VIDEO_INFO_IS_YUV(&info) &&
                                   gst_video_colorimetry_from_string(&named, text)) {
    info.colorimetry = named;
  }
  return info;
}

// Where the caps are silent, GStreamer's own defaults apply.
Colorimetry colorimetry_of(const GstVideoInfo& info) {
  GstVideoInfo usual;
  gst_video_info_set_format(&usual, GST_VIDEO_INFO_FORMAT(&info), info.width, info.height);
  const GstVideoColorRange range = info.colorimetry.range == GST_VIDEO_COLOR_RANGE_UNKNOWN
                                       ? usual.colorimetry.range
                                       : info.colorimetry.range;
  Colorimetry color{.is_limited_range = range == GST_VIDEO_COLOR_RANGE_16_235};
  if (!gst_video_color_matrix_get_Kr_Kb(info.colorimetry.matrix, &color.kr, &color.kb)) {
    gst_video_color_matrix_get_Kr_Kb(usual.colorimetry.matrix, &color.kr, &color.kb);
  }
  return color;
}

Appearance appearance_of(const GstVideoInfo& info) {
  const GstVideoColorimetry& color = info.colorimetry;
  const Transfer transfer = color.transfer == GST_VIDEO_TRANSFER_ARIB_STD_B67 ? Transfer::kHlg
                            : color.transfer == GST_VIDEO_TRANSFER_SMPTE2084  ? Transfer::kPq
                                                                              : Transfer::kSdr;
  return {info.par_n > 0 && info.par_d > 0 ? 1.0 * info.par_n / info.par_d : 1,
          {transfer, color.primaries != GST_VIDEO_COLOR_PRIMARIES_BT709}};
}

}  // namespace

MiniRef<GstCaps> supported_caps(bool with_cuda) {
  return with_cuda ? merged(formats_in(kCudaMemory), formats_in(kSystemMemory))
                   : formats_in(kSystemMemory);
}

MiniRef<GstCaps> in_any_memory(GstCaps* caps, bool with_cuda) {
  const auto supported = supported_caps(with_cuda);
  const auto usable = intersected(caps, supported.get());
  const auto either =
      merged(in_memory(usable.get(), kCudaMemory), in_memory(usable.get(), kSystemMemory));
  return intersected(either.get(), supported.get());
}

MiniRef<GstCaps> cuda_first(GstCaps* caps) {
  return merged(filter_by_memory(caps, true), filter_by_memory(caps, false));
}

MiniRef<GstCaps> choose_output(GstCaps* input, GstCaps* possible, GstCaps* downstream) {
  auto cuda = filter_by_memory(possible, true);
  auto system = filter_by_memory(possible, false);
  const bool is_named =
      gst_caps_can_intersect(cuda.get(), filter_by_memory(downstream, true).get());
  const bool wants_cuda = is_named || names_cuda(input, 0) || gst_caps_is_empty(system.get());
  auto& chosen = wants_cuda && !gst_caps_is_empty(cuda.get()) ? cuda : system;
  return MiniRef<GstCaps>(gst_caps_fixate(chosen.release()));
}

VideoShape::VideoShape(GstCaps* caps)
    : info(parse(caps)),
      image(format_named(GST_VIDEO_INFO_NAME(&info)), info.width, info.height,
            colorimetry_of(info)),
      appearance(appearance_of(info)),
      is_cuda(names_cuda(caps, 0)) {}

}  // namespace cudavision
