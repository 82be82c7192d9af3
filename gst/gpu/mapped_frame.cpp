#include "gpu/mapped_frame.h"

#include <algorithm>
#include <cstdlib>
#include <format>
#include <stdexcept>

namespace cudavision {
namespace {

GstCudaMemory* find_cuda_memory(GstBuffer* buffer) {
  GstMemory* memory =
      gst_buffer_n_memory(buffer) == 1 ? gst_buffer_peek_memory(buffer, 0) : nullptr;
  return memory != nullptr && gst_is_cuda_memory(memory) ? GST_CUDA_MEMORY_CAST(memory) : nullptr;
}

// The offsets and strides that hold: the buffer's own, else the CUDA allocator's, else the caps'.
GstVideoInfo layout_of(GstBuffer* buffer, const VideoShape& shape) {
  GstVideoInfo layout = shape.info;
  const auto adopt = [&](const auto& source, GstVideoFormat format, int width, int height) {
    if (format != GST_VIDEO_INFO_FORMAT(&layout) || width < layout.width ||
        height < layout.height) {
      throw std::runtime_error(std::format(
          "A buffer holds {} at {}x{}, but the caps say {} at {}x{}. Send new caps before it.",
          gst_video_format_to_string(format), width, height, GST_VIDEO_INFO_NAME(&layout),
          layout.width, layout.height));
    }
    std::ranges::copy(source.offset, layout.offset);
    std::ranges::copy(source.stride, layout.stride);
  };
  if (const GstVideoMeta* meta = gst_buffer_get_video_meta(buffer)) {
    adopt(*meta, meta->format, static_cast<int>(meta->width), static_cast<int>(meta->height));
  } else if (const GstCudaMemory* memory = find_cuda_memory(buffer)) {
    adopt(memory->info, memory->info.finfo->format, memory->info.width, memory->info.height);
  }
  return layout;
}

// GStreamer trusts a GstVideoMeta, and a wrong one would send a kernel outside the memory.
void check_extent(GstBuffer* buffer, const GstVideoInfo& layout, const Image& image) {
  const auto size = static_cast<gint64>(gst_buffer_get_size(buffer));
  for (int index = 0; index < image.stored_count(); ++index) {
    const Plane& plane = image.stored(index);
    const auto first_row = static_cast<gint64>(layout.offset[index]);
    const gint64 last_row = first_row + gint64{layout.stride[index]} * (plane.height - 1);
    if (std::abs(layout.stride[index]) < plane.width || std::min(first_row, last_row) < 0 ||
        std::max(first_row, last_row) + plane.width > size) {
      throw std::runtime_error(std::format(
          "A buffer of {} bytes cannot hold {} at {}x{} with plane {} at offset {} and stride {}. "
          "Check the caps and the strides of its source.",
          size, image.format().name, image.width(), image.height(), index, first_row,
          layout.stride[index]));
    }
  }
}

}  // namespace

MappedFrame::MappedFrame(GstBuffer* buffer, const VideoShape& shape, GstMapFlags access)
    : cuda_memory_(shape.is_cuda ? find_cuda_memory(buffer) : nullptr), image_(shape.image) {
  const GstVideoInfo layout = layout_of(buffer, shape);
  check_extent(buffer, layout, image_);
  // Another reference would make an output buffer unwritable.
  const int flags = static_cast<int>(access) | GST_VIDEO_FRAME_MAP_FLAG_NO_REF |
                    (cuda_memory_ != nullptr ? GST_MAP_CUDA : 0);
  if (!gst_video_frame_map(&frame_, &layout, buffer, static_cast<GstMapFlags>(flags))) {
    throw std::runtime_error(
        std::format("A buffer of {} bytes could not be mapped as {} at {}x{}, which takes {}.",
                    gst_buffer_get_size(buffer), image_.format().name, image_.width(),
                    image_.height(), layout.size));
  }
  for (int index = 0; index < image_.stored_count(); ++index) {
    image_.place(index, static_cast<std::uint8_t*>(GST_VIDEO_FRAME_PLANE_DATA(&frame_, index)),
                 GST_VIDEO_FRAME_PLANE_STRIDE(&frame_, index));
  }
}

MappedFrame::~MappedFrame() { gst_video_frame_unmap(&frame_); }

bool has_default_layout(GstBuffer* buffer, const VideoShape& shape) {
  const GstVideoInfo layout = layout_of(buffer, shape);
  const int planes = shape.image.stored_count();
  return std::equal(layout.offset, layout.offset + planes, shape.info.offset) &&
         std::equal(layout.stride, layout.stride + planes, shape.info.stride);
}

}  // namespace cudavision
