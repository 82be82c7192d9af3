#include "regions/picture.h"

#include <format>

#include "core/image.h"

namespace cudavision {
namespace {

constexpr std::size_t kMaxFileBytes = 256 << 20;
constexpr std::string_view kPngSignature = "\x89PNG";
constexpr std::string_view kJpegSignature = "\xFF\xD8\xFF";

}  // namespace

Picture::Picture(const UserFile& file, std::uint32_t width, std::uint32_t height) {
  if (std::max(width, height) > kMaxDimension) {
    throw file.error(
        std::format("is {0}x{1}, over the limit of {2}x{2}. Scale it down to the video's size.",
                    width, height, kMaxDimension));
  }
  brightness = Bitmap(static_cast<int>(width), static_cast<int>(height));
}

Picture read_picture(const UserFile& file) {
  const std::string start = file.read_start(kPngSignature.size());
  if (start.starts_with(kPngSignature)) {
    return decode_png(file, file.read(kMaxFileBytes));
  }
  if (start.starts_with(kJpegSignature)) {
    return decode_jpeg(file, file.read(kMaxFileBytes));
  }
  throw file.error(std::format("is {}. Save the mask as a PNG image.",
                               start.empty() ? "empty" : "neither a PNG nor a JPEG image"));
}

}  // namespace cudavision
