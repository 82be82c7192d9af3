// GStreamer's webpdec is missing from conda-forge's build, and plays no animation.
#include "common/optional_library.h"
#include "source/photo/decoders.h"

namespace cudavision {
namespace {

// From <webp/demux.h>.
constexpr int kWebpDemuxAbi = 0x0107;

struct WebpData {
  const char* bytes;
  std::size_t size;
};

struct WebpAnimInfo {
  std::uint32_t width;
  std::uint32_t height;
  std::uint32_t others[7];
};

}  // namespace

void decode_webp(std::string_view bytes, const PictureSink& sink) {
  static const OptionalLibrary webp("libwebpdemux.so.2", "WebP");
  const WebpData data{bytes.data(), bytes.size()};
  const auto decoder =
      webp.own(webp.call<void*>("WebPAnimDecoderNewInternal", &data, nullptr, kWebpDemuxAbi),
               "WebPAnimDecoderDelete");
  WebpAnimInfo info{};
  bool is_sound = decoder && webp.call<int>("WebPAnimDecoderGetInfo", decoder.get(), &info);
  for (int start = 0, end = 0;
       is_sound && webp.call<int>("WebPAnimDecoderHasMoreFrames", decoder.get()); start = end) {
    std::uint8_t* pixels = nullptr;
    is_sound = webp.call<int>("WebPAnimDecoderGetNext", decoder.get(), &pixels, &end);
    const GstClockTime milliseconds = static_cast<guint>(end) - static_cast<guint>(start);
    if (is_sound && !sink({pixels, info.width, info.height, milliseconds * GST_MSECOND})) {
      return;
    }
  }
  if (!is_sound) {
    throw std::runtime_error("The WebP data is cut short or damaged.");
  }
}

}  // namespace cudavision
