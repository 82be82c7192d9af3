#include "report/jpeg/encoder.h"

#include <algorithm>
#include <format>
#include <utility>

#include "common/object.h"
#include "report/jpeg/on_cpu.h"

namespace cudavision {
namespace {

constexpr int kJpegQuality = 90;

std::string encode_on_cpu(GstBuffer* buffer, VideoShape shape) {
  shape.is_cuda = false;  // so that mapping downloads a frame that is on the GPU
  const MappedFrame frame(buffer, shape, GST_MAP_READ);
  JfifPicture picture({shape.image.width(), shape.image.height()}, shape.appearance);
  const driver::Memory planes = driver::allocate_on_host(picture.planes.packed_bytes());
  picture.planes = picture.planes.packed_at(planes.get());
  cpu::make_jfif({frame.image(), picture, shape.appearance.tone_map});
  return compress_on_cpu(picture, kJpegQuality);
}

// For the formats that our kernels lack. HDR stays HDR, for them to map.
std::string encode_by_way_of_rgb(GstBuffer* buffer, const GstVideoInfo& info) {
  check_size(info.width, info.height);
  GstVideoInfo rgb = info;
  rgb.finfo = gst_video_format_get_info(GST_VIDEO_FORMAT_RGBx);
  rgb.colorimetry.range = GST_VIDEO_COLOR_RANGE_0_255;
  rgb.colorimetry.matrix = GST_VIDEO_COLOR_MATRIX_RGB;
  const VideoShape shape(MiniRef<GstCaps>(gst_video_info_to_caps(&rgb)).get());
  const MiniRef<GstBuffer> converted(gst_buffer_new_allocate(nullptr, shape.info.size, nullptr));
  const std::unique_ptr<GstVideoConverter, Releaser<gst_video_converter_free>> converter(
      gst_video_converter_new(&info, &shape.info, nullptr));
  const auto map = [](GstVideoFrame& frame, const GstVideoInfo& layout, GstBuffer* pixels,
                      GstMapFlags access) {
    return std::unique_ptr<GstVideoFrame, Releaser<gst_video_frame_unmap>>(
        gst_video_frame_map(&frame, &layout, pixels, access) ? &frame : nullptr);
  };
  std::array<GstVideoFrame, 2> frames{};
  if (const auto in = map(frames[0], info, buffer, GST_MAP_READ),
      out = map(frames[1], shape.info, converted.get(), GST_MAP_WRITE);
      converter && in && out) {
    gst_video_converter_frame(converter.get(), in.get(), out.get());
  } else {
    throw std::runtime_error(
        std::format("A frame in {} cannot be read.", GST_VIDEO_INFO_NAME(&info)));
  }
  return encode_on_cpu(converted.get(), shape);
}

}  // namespace

std::string JpegEncoder::encode(GstBuffer* buffer, GstCaps* caps) {
  GstVideoInfo info;
  if (caps == nullptr || !gst_video_info_from_caps(&info, caps) ||
      info.finfo->unpack_func == nullptr) {
    throw std::runtime_error("The frames are not raw video that can be read. Decode them first.");
  }
  if (std::ranges::count(kFormats, std::string_view(info.finfo->name), &Format::name) == 0) {
    return encode_by_way_of_rgb(buffer, info);
  }
  const VideoShape shape(caps);
  std::optional<std::string> file;
  if (shape.is_cuda) {
    file = try_on_gpu(MappedFrame(buffer, shape, GST_MAP_READ), shape.appearance);
  }
  return file ? *std::move(file) : encode_on_cpu(buffer, shape);
}

std::optional<std::string> JpegEncoder::try_on_gpu(const MappedFrame& frame,
                                                   const Appearance& appearance) {
  if (frame.cuda_memory() == nullptr) {
    return std::nullopt;
  }
  try {
    if (!gpu_ || gpu_->context() != frame.cuda_memory()->context) {
      gpu_.emplace(frame.cuda_memory()->context, kJpegQuality);
      log_decision(element_, "JPEG encoder: nvJPEG");
    }
    return gpu_->encode(frame, appearance);
  } catch (const std::runtime_error& error) {
    gpu_.reset();
    if (!std::exchange(has_warned_, true)) {
      post_warning(element_, std::format("{} The frames of snapshots are copied to the host and "
                                         "encoded there instead.",
                                         error.what()));
    }
    return std::nullopt;
  }
}

}  // namespace cudavision
