// qtdemux finds no track in an AVIF photo.
#include <vector>

#include "core/image.h"
#include "source/photo/decoders.h"
#include "source/photo/optional_library.h"

namespace cudavision {
namespace {

// From <avif/avif.h>. Its format is RGBA by default.
struct AvifRgbImage {
  std::uint32_t width;
  std::uint32_t height;
  std::uint32_t depth;
  std::uint32_t options[8];
  std::uint8_t* pixels;
  std::uint32_t row_bytes;
};

}  // namespace

void decode_avif(std::string_view bytes, const PictureSink& sink) {
  static const OptionalLibrary avif("libavif.so.16", "AVIF");
  const auto check = [](int result) {
    if (result != 0) {
      throw std::runtime_error(
          std::format("libavif says: {}.", avif.call<const char*>("avifResultToString", result)));
    }
  };
  const auto decoder = avif.own(avif.call<void*>("avifDecoderCreate"), "avifDecoderDestroy");
  const auto image = avif.own(avif.call<void*>("avifImageCreateEmpty"), "avifImageDestroy");
  check(avif.call<int>("avifDecoderReadMemory", decoder.get(), image.get(), bytes.data(),
                       bytes.size()));
  AvifRgbImage rgb{};
  avif.call("avifRGBImageSetDefaults", &rgb, image.get());
  check_size(static_cast<int>(rgb.width), static_cast<int>(rgb.height));
  rgb.depth = 8;
  rgb.row_bytes = 4 * rgb.width;
  std::vector<std::uint8_t> pixels(std::size_t{rgb.row_bytes} * rgb.height);
  rgb.pixels = pixels.data();
  check(avif.call<int>("avifImageYUVToRGB", image.get(), &rgb));
  sink({pixels.data(), rgb.width, rgb.height});
}

}  // namespace cudavision
