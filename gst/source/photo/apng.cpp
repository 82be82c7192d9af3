// Neither GStreamer nor libpng plays animated PNG. Each frame is given to libpng as a file of its
// own, and then drawn on the canvas.
#include <png.h>
#include <zlib.h>

#include <array>
#include <format>
#include <memory>
#include <string>
#include <utility>

#include "readers/glib_handles.h"
#include "source/bytes.h"
#include "source/photo/decoders.h"
#include "source/photo/header.h"

namespace cudavision {
namespace {

using ApngPixel = std::array<std::uint8_t, 4>;

std::string as_png_chunk(std::string_view name, std::string_view data) {
  std::string chunk = std::format("size{}{}hash", name, data);
  auto* bytes = reinterpret_cast<png_bytep>(chunk.data());
  png_save_uint_32(bytes, data.size());
  png_save_uint_32(bytes + 8 + data.size(), crc32_z(0, bytes + 4, 4 + data.size()));
  return chunk;
}

std::vector<ApngPixel> pixels_of_png(const std::string& file) {
  png_image image{.version = PNG_IMAGE_VERSION};
  const std::unique_ptr<png_image, Releaser<png_image_free>> owned(&image);
  if (png_image_begin_read_from_memory(&image, file.data(), file.size())) {
    image.format = PNG_FORMAT_RGBA;
    image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
    std::vector<ApngPixel> pixels(std::size_t{image.width} * image.height);
    if (png_image_finish_read(&image, nullptr, pixels.data(), 0, nullptr)) {
      return pixels;
    }
  }
  throw std::runtime_error(std::format("libpng says: {}.", std::string_view(image.message)));
}

ApngPixel drawn_over(ApngPixel below, ApngPixel above) {
  const int upper = 255 * above[3];
  const int lower = (255 - above[3]) * below[3];
  const int both = std::max(upper + lower, 1);
  for (int channel = 0; channel < 3; ++channel) {
    below[channel] = (upper * above[channel] + lower * below[channel] + both / 2) / both;
  }
  below[3] = (both + 127) / 255;
  return below;
}

struct ApngFrame {
  std::string_view control;  // its fcTL chunk
  std::string data;
};

class ApngCanvas {
 public:
  explicit ApngCanvas(std::string_view file)
      : file_(file),
        width_(big_endian(file, 16, 4)),
        height_(big_endian(file, 20, 4)),
        pixels_(std::size_t{width_} * height_) {}

  // `colors` are the chunks that all frames share.
  bool show(const ApngFrame& frame, const std::string& colors, const PictureSink& sink) {
    const auto field = [&](int at, int size) { return big_endian(frame.control, at, size); };
    const std::size_t width = field(4, 4);
    const std::size_t left = field(12, 4);
    const std::size_t top = field(16, 4);
    if (left + width > width_ || top + field(8, 4) > height_) {
      throw std::runtime_error("A frame lies outside the picture.");
    }
    const std::string header = std::format("{}{}", slice(frame.control, 4, 8), slice(file_, 24, 5));
    std::vector<ApngPixel> patch =
        pixels_of_png(std::string(slice(file_, 0, 8)) + as_png_chunk("IHDR", header) + colors +
                      as_png_chunk("IDAT", frame.data) + as_png_chunk("IEND", ""));
    const auto below = [&](std::size_t index) -> ApngPixel& {
      return pixels_[(top + index / width) * width_ + left + index % width];
    };
    // The patch then holds what it has covered.
    const bool blends = field(25, 1) == 1;
    for (std::size_t index = 0; index < patch.size(); ++index) {
      patch[index] = std::exchange(below(index),
                                   blends ? drawn_over(below(index), patch[index]) : patch[index]);
    }
    const std::uint64_t rate = field(22, 2) != 0 ? field(22, 2) : 100;
    const bool wants_more =
        sink({pixels_.data(), width_, height_, field(20, 2) * GST_SECOND / rate});
    // It stays, is cleared, or is taken back.
    const std::uint64_t disposal = field(24, 1);
    for (std::size_t index = 0; disposal != 0 && index < patch.size(); ++index) {
      below(index) = disposal == 1 ? ApngPixel{} : patch[index];
    }
    return wants_more;
  }

 private:
  std::string_view file_;
  std::uint32_t width_;
  std::uint32_t height_;
  std::vector<ApngPixel> pixels_;
};

}  // namespace

void decode_apng(std::string_view bytes, const PictureSink& sink) {
  std::string colors;
  std::vector<ApngFrame> frames;
  for (const auto& [name, data] : png_chunks(bytes)) {
    if (name == "PLTE" || name == "tRNS") {
      colors += as_png_chunk(name, data);
    } else if (name == "fcTL") {
      frames.push_back({data});
    } else if ((name == "IDAT" || name == "fdAT") && !frames.empty()) {
      frames.back().data += slice(data, name == "fdAT" ? 4 : 0);
    }
  }
  ApngCanvas canvas(bytes);
  for (const ApngFrame& frame : frames) {
    if (!canvas.show(frame, colors, sink)) {
      return;
    }
  }
}

}  // namespace cudavision
