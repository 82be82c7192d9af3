// qtdemux finds no track in an AVIF file.
#include <algorithm>
#include <vector>

#include "common/optional_library.h"
#include "core/image.h"
#include "source/photo/decoders.h"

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

// avifDecoder, up to the end of its imageTiming. Libraries of this version only add to its end.
struct AvifDecoderStart {
  std::uint32_t options[11];
  void* image;
  int image_index;
  int image_count;
  int progressive_state;
  std::uint64_t tick_rate;
  std::uint64_t other_times[3];
  std::uint64_t ticks;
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
  check(avif.call<int>("avifDecoderSetIOMemory", decoder.get(), bytes.data(), bytes.size()));
  check(avif.call<int>("avifDecoderParse", decoder.get()));
  const auto& state = *static_cast<const AvifDecoderStart*>(decoder.get());
  for (int index = 0; index < state.image_count; ++index) {
    check(avif.call<int>("avifDecoderNextImage", decoder.get()));
    AvifRgbImage rgb{};
    avif.call("avifRGBImageSetDefaults", &rgb, state.image);
    check_size(static_cast<int>(rgb.width), static_cast<int>(rgb.height));
    rgb.depth = 8;
    rgb.row_bytes = 4 * rgb.width;
    std::vector<std::uint8_t> pixels(std::size_t{rgb.row_bytes} * rgb.height);
    rgb.pixels = pixels.data();
    check(avif.call<int>("avifImageYUVToRGB", state.image, &rgb));
    const GstClockTime duration =
        gst_util_uint64_scale(state.ticks, GST_SECOND, std::max<guint64>(state.tick_rate, 1));
    if (!sink({pixels.data(), rgb.width, rgb.height, duration})) {
      return;
    }
  }
}

}  // namespace cudavision
