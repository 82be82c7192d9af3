// clang-format off: jpeglib.h uses FILE and does not declare it.
#include <cstdio>
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <array>
#include <csetjmp>
#include <format>

#include "readers/glib_handles.h"
#include "regions/picture.h"

namespace cudavision {
namespace {

// Encoders write about ten. Each is a pass over the whole picture, however few bytes it has.
constexpr int kMaxScans = 100;

using RgbPixel = std::array<JSAMPLE, 3>;

class JpegDecoder {
 public:
  JpegDecoder(const UserFile& file, std::string_view bytes) : file_(file), bytes_(bytes) {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = fail;
    errors_.emit_message = fail_on_damage;
    progress_.progress_monitor = limit_scans;
  }

  Picture decode() {
    checked([&] { read_header(); });
    Picture picture(file_, jpeg_.image_width, jpeg_.image_height);
    picture.is_lossy = true;
    std::vector<RgbPixel> row(picture.brightness.width);
    checked([&] { read_pixels(picture, row); });
    return picture;
  }

 private:
  // libjpeg leaves `body` by longjmp, so nothing in it may need a destructor.
  template <class Body>
  void checked(const Body& body) {
    if (setjmp(on_error_) != 0) {
      throw file_.error(std::format(
          "is a damaged or unusual JPEG image: {}. Save the mask as a PNG image.", reason_.data()));
    }
    body();
  }

  static JpegDecoder& owner(j_common_ptr jpeg) {
    return *static_cast<JpegDecoder*>(jpeg->client_data);
  }

  static void fail(j_common_ptr jpeg) {
    jpeg->err->format_message(jpeg, owner(jpeg).reason_.data());
    std::longjmp(owner(jpeg).on_error_, 1);
  }

  // libjpeg only warns of lost data, and makes up the pixels.
  static void fail_on_damage(j_common_ptr jpeg, int level) {
    if (level < 0 && jpeg->err->msg_code != JWRN_JFIF_MAJOR) {
      fail(jpeg);
    }
  }

  static void limit_scans(j_common_ptr jpeg) {
    JpegDecoder& self = owner(jpeg);
    if (self.jpeg_.input_scan_number > kMaxScans) {
      g_snprintf(self.reason_.data(), self.reason_.size(), "it has over %d scans", kMaxScans);
      std::longjmp(self.on_error_, 1);
    }
  }

  void read_header() {
    jpeg_create_decompress(&jpeg_);
    jpeg_.progress = &progress_;
    jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(bytes_.data()), bytes_.size());
    jpeg_read_header(&jpeg_, TRUE);
  }

  void read_pixels(Picture& picture, std::span<RgbPixel> row) {
    jpeg_.out_color_space = JCS_RGB;
    jpeg_start_decompress(&jpeg_);
    for (int y = 0; y < picture.brightness.height; ++y) {
      auto* samples = reinterpret_cast<JSAMPROW>(row.data());
      jpeg_read_scanlines(&jpeg_, &samples, 1);
      for (int x = 0; x < picture.brightness.width; ++x) {
        picture.set(x, y, row[x][0], row[x][1], row[x][2]);
      }
    }
    jpeg_finish_decompress(&jpeg_);
  }

  const UserFile& file_;
  std::string_view bytes_;
  std::array<char, JMSG_LENGTH_MAX> reason_{};
  std::jmp_buf on_error_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  jpeg_decompress_struct jpeg_{};
  std::unique_ptr<jpeg_decompress_struct, Releaser<jpeg_destroy_decompress>> destroyer_{&jpeg_};
};

}  // namespace

Picture decode_jpeg(const UserFile& file, std::string_view bytes) {
  return JpegDecoder(file, bytes).decode();
}

}  // namespace cudavision
