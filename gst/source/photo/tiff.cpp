// gst-libav's decoder gives no frame for 1-bit, 16-bit colour or JPEG-compressed files.
#include <sys/mman.h>

#include <array>
#include <cstdarg>
#include <cstdio>
#include <memory>
#include <vector>

#include "common/optional_library.h"
#include "core/image.h"
#include "readers/glib_handles.h"
#include "source/photo/decoders.h"

namespace cudavision {
namespace {

// From <tiff.h>.
constexpr std::uint32_t kTiffWidth = 256;
constexpr std::uint32_t kTiffHeight = 257;
constexpr std::uint32_t kTiffPhotometric = 262;
constexpr std::uint32_t kTiffOrientation = 274;
constexpr std::uint16_t kTiffRgb = 2;

using TiffPixel = std::array<std::uint8_t, 4>;

const OptionalLibrary& libtiff() {
  static const OptionalLibrary library("libtiff.so.6", "TIFF");
  return library;
}

// Keeps the first message in `text`, if that is given, and libtiff from printing any.
int keep_tiff_message(void* /*file*/, void* text, const char* /*module*/, const char* format,
                      va_list values) {
  if (auto* kept = static_cast<std::string*>(text); kept != nullptr && kept->empty()) {
    *kept = valid_utf8(OwnedString(g_strdup_vprintf(format, values)).get()).get();
  }
  return 1;
}

class TiffFile : NoCopy {
 public:
  explicit TiffFile(std::string_view bytes)
      : copy_(fdopen(memfd_create("tiff", MFD_CLOEXEC), "w")) {
    if (!copy_ || std::fwrite(bytes.data(), bytes.size(), 1, copy_.get()) != 1 ||
        std::fseek(copy_.get(), 0, SEEK_SET) != 0) {
      throw std::runtime_error(g_strerror(errno));
    }
    void* options = libtiff().call<void*>("TIFFOpenOptionsAlloc");
    // A header may ask for any size of tile. This is the largest picture's, with 16-bit samples.
    libtiff().call("TIFFOpenOptionsSetMaxSingleMemAlloc", options,
                   std::ptrdiff_t{8} * kMaxDimension * kMaxDimension);
    libtiff().call("TIFFOpenOptionsSetErrorHandlerExtR", options, keep_tiff_message, &error_);
    libtiff().call("TIFFOpenOptionsSetWarningHandlerExtR", options, keep_tiff_message, nullptr);
    tiff_.reset(libtiff().call<void*>("TIFFFdOpenExt", fileno(copy_.get()), "TIFF", "r", options));
    libtiff().call("TIFFOpenOptionsFree", options);
    check(tiff_ != nullptr);
  }

  template <class Value>
  [[nodiscard]] Value field(std::uint32_t tag, Value otherwise) const {
    using GetField = int(void*, std::uint32_t, ...);
    libtiff().find<GetField>("TIFFGetField")(tiff_.get(), tag, &otherwise);
    return otherwise;
  }

  // In the order in which they are stored.
  std::vector<TiffPixel> pixels(std::uint32_t width, std::uint32_t height) {
    std::vector<TiffPixel> all(std::size_t{width} * height);
    const int orientation = field<std::uint16_t>(kTiffOrientation, 1);
    error_.clear();
    check(libtiff().call<int>("TIFFReadRGBAImageOriented", tiff_.get(), width, height, all.data(),
                              orientation, /*stop_on_error=*/1));
    return all;
  }

 private:
  void check(bool has_succeeded) const {
    if (!has_succeeded) {
      throw std::runtime_error(std::format("libtiff says: {}.", error_));
    }
  }

  struct Closer {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  std::unique_ptr<std::FILE, Closer> copy_;
  std::string error_;
  OptionalLibrary::Handle tiff_ = libtiff().own(nullptr, "TIFFCleanup");
};

}  // namespace

void decode_tiff(std::string_view bytes, const PictureSink& sink) {
  TiffFile file(bytes);
  const auto width = file.field<std::uint32_t>(kTiffWidth, 0);
  const auto height = file.field<std::uint32_t>(kTiffHeight, 0);
  check_size(static_cast<int>(width), static_cast<int>(height));
  std::vector<TiffPixel> pixels = file.pixels(width, height);
  // libtiff multiplies RGB by alpha, though not grey. That is put on white here and now.
  if (file.field(kTiffPhotometric, kTiffRgb) == kTiffRgb) {
    for (TiffPixel& pixel : pixels) {
      const int white = 255 - pixel[3];
      for (std::uint8_t& sample : pixel) {
        sample = std::min(sample + white, 255);
      }
    }
  }
  sink({pixels.data(), width, height});
}

}  // namespace cudavision
