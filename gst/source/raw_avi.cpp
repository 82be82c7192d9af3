#include "source/raw_avi.h"

#include <gst/video/video.h>

#include <algorithm>
#include <cstdlib>
#include <string>

#include "source/bytes.h"
#include "source/parts.h"

namespace cudavision {
namespace {

// The first video track's header, from its type on.
std::string_view track_in(std::string_view file) {
  const std::string_view header = slice(file, 0, 1 << 16);
  return slice(header, header.find("vids"));
}

// A BITMAPINFOHEADER of 40 bytes, and then any palette.
std::string_view format_of(std::string_view track) {
  const std::string_view chunk = slice(track, track.find("strf"));
  return slice(chunk, 8, little_endian(chunk, 4, 4));
}

GstVideoFormat format_of_unknown(const GstCaps* caps) {
  const int fourcc = media_type(caps) == "video/x-avi-unknown" ? number_in(caps, "fourcc", 0) : 0;
  return gst_video_format_from_fourcc(fourcc);
}

// Such caps have nothing but the fourcc.
std::function<void(GstCaps*)> describer_of(std::string_view track) {
  const auto number = [](std::string_view bytes, int at) {
    return std::clamp(static_cast<int>(little_endian(bytes, at, 4)), -G_MAXINT, G_MAXINT);
  };
  return [width = number(format_of(track), 4), height = std::abs(number(format_of(track), 8)),
          frames = std::max(number(track, 24), 0),
          seconds = std::max(number(track, 20), 1)](GstCaps* caps) {
    if (const GstVideoFormat format = format_of_unknown(caps); format != GST_VIDEO_FORMAT_UNKNOWN) {
      GstStructure* fields = gst_caps_get_structure(caps, 0);
      gst_structure_remove_all_fields(fields);
      gst_structure_set_name(fields, "video/x-raw");
      gst_structure_set(fields, "format", G_TYPE_STRING, gst_video_format_to_string(format),
                        "width", G_TYPE_INT, width, "height", G_TYPE_INT, height, "framerate",
                        GST_TYPE_FRACTION, frames, seconds, nullptr);
    }
  };
}

std::string palette_of(std::string_view track) {
  std::string palette(slice(format_of(track), 40));
  palette.resize(256 * 4);
  for (std::size_t alpha = 3; alpha < palette.size(); alpha += 4) {
    palette[alpha] = '\xFF';
  }
  return palette;
}

// Empty if `stored` has another size than those rows would.
std::string with_padded_rows(std::string_view stored, const GstVideoInfo& video) {
  std::string padded(video.size, '\0');
  std::size_t done = 0;
  for (guint plane = 0; plane < GST_VIDEO_INFO_N_PLANES(&video); ++plane) {
    gint components[GST_VIDEO_MAX_COMPONENTS];
    gst_video_format_info_component(video.finfo, plane, components);
    const std::size_t row = std::size_t{1} * GST_VIDEO_INFO_COMP_WIDTH(&video, components[0]) *
                            GST_VIDEO_INFO_COMP_PSTRIDE(&video, components[0]);
    for (int y = 0; y < GST_VIDEO_INFO_COMP_HEIGHT(&video, components[0]); ++y, done += row) {
      const std::size_t place = video.offset[plane] + std::size_t{1} * y * video.stride[plane];
      slice(stored, done).copy(&padded[place], row);
    }
  }
  return done == stored.size() ? padded : "";
}

}  // namespace

bool is_unknown_raw_avi(const GstCaps* caps) {
  return format_of_unknown(caps) != GST_VIDEO_FORMAT_UNKNOWN;
}

void mend_raw_avi(GstPad* pad, std::string_view file) {
  if (slice(file, 8, 4) != "AVI ") {
    return;
  }
  const auto describe = describer_of(track_in(file));
  amend_caps(pad, describe);
  add_probe(pad, GST_PAD_PROBE_TYPE_BUFFER,
            [=, palette = palette_of(track_in(file))](GstPadProbeInfo& info) {
              GstBuffer* frame = GST_PAD_PROBE_INFO_BUFFER(&info);
              const std::size_t size = gst_buffer_get_size(frame);
              const MiniRef<GstCaps> caps(gst_caps_make_writable(gst_pad_get_current_caps(pad)));
              describe(caps.get());
              GstVideoInfo video;
              // Whole frames, and those of a decoder, are as they should be. Padding at most
              // doubles one.
              if (!gst_video_info_from_caps(&video, caps.get()) || size >= video.size ||
                  2 * (size + palette.size()) < video.size ||
                  gst_buffer_get_video_meta(frame) != nullptr) {
                return GST_PAD_PROBE_OK;
              }
              std::string bytes;
              append(bytes, frame);
              bytes = GST_VIDEO_FORMAT_INFO_HAS_PALETTE(video.finfo)
                          ? bytes + palette
                          : with_padded_rows(bytes, video);
              if (bytes.size() == video.size) {
                const MiniRef<GstBuffer> replaced(frame);
                info.data = gst_buffer_new_memdup(bytes.data(), bytes.size());
                gst_buffer_copy_into(GST_PAD_PROBE_INFO_BUFFER(&info), frame,
                                     GST_BUFFER_COPY_METADATA, 0, -1);
              }
              return GST_PAD_PROBE_OK;
            });
}

}  // namespace cudavision
