#include "source/raw_avi.h"

#include <gst/video/video.h>

#include <string>

#include "source/bytes.h"
#include "source/parts.h"

namespace cudavision {
namespace {

// It follows the 40 bytes of the video track's format.
std::string palette_in(std::string_view file) {
  const std::string_view header = slice(file, 0, 1 << 16);
  const std::string_view format = slice(header, header.find("strf", header.find("vids")));
  std::string palette(slice(slice(format, 8, little_endian(format, 4, 4)), 40));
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

void mend_raw_avi(GstPad* pad, std::string_view file) {
  if (slice(file, 8, 4) != "AVI ") {
    return;
  }
  add_probe(
      pad, GST_PAD_PROBE_TYPE_BUFFER, [pad, palette = palette_in(file)](GstPadProbeInfo& info) {
        GstBuffer* frame = GST_PAD_PROBE_INFO_BUFFER(&info);
        const std::size_t size = gst_buffer_get_size(frame);
        GstVideoInfo video;
        // Whole frames, and those of a decoder, are as they should be. Padding at most doubles one.
        if (!gst_video_info_from_caps(&video,
                                      MiniRef<GstCaps>(gst_pad_get_current_caps(pad)).get()) ||
            size >= video.size || 2 * (size + palette.size()) < video.size ||
            gst_buffer_get_video_meta(frame) != nullptr) {
          return GST_PAD_PROBE_OK;
        }
        std::string bytes;
        append(bytes, frame);
        bytes = GST_VIDEO_FORMAT_INFO_HAS_PALETTE(video.finfo) ? bytes + palette
                                                               : with_padded_rows(bytes, video);
        if (bytes.size() == video.size) {
          const MiniRef<GstBuffer> replaced(frame);
          info.data = gst_buffer_new_memdup(bytes.data(), bytes.size());
          gst_buffer_copy_into(GST_PAD_PROBE_INFO_BUFFER(&info), frame, GST_BUFFER_COPY_METADATA, 0,
                               -1);
        }
        return GST_PAD_PROBE_OK;
      });
}

}  // namespace cudavision
