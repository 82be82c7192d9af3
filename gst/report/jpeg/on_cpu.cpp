#include "report/jpeg/on_cpu.h"

// clang-format off: jpeglib.h uses FILE and does not declare it.
#include <cstdio>
#include <jpeglib.h>
// clang-format on

#include <array>
#include <csetjmp>
#include <cstdlib>
#include <format>

#include "readers/glib_handles.h"

namespace cudavision {
namespace {

class JpegCompressor : NoCopy {
 public:
  JpegCompressor() {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = [](j_common_ptr jpeg) {
      auto& self = *static_cast<JpegCompressor*>(jpeg->client_data);
      jpeg->err->format_message(jpeg, self.reason_.data());
      std::longjmp(self.on_error_, 1);
    };
  }
  ~JpegCompressor() { jpeg_destroy_compress(&jpeg_); }

  std::string compress(const JfifPicture& picture, int quality) {
    if (setjmp(on_error_) != 0) {
      throw std::runtime_error(std::format("libjpeg failed: {}.", reason_.data()));
    }
    start(picture.size, quality);
    write_rows(picture.planes);
    jpeg_finish_compress(&jpeg_);
    // Until now, libjpeg has moved the bytes as they grew.
    const std::unique_ptr<unsigned char, Releaser<std::free>> owner(bytes_);
    return {reinterpret_cast<const char*>(bytes_), length_};
  }

 private:
  void start(Size size, int quality) {
    jpeg_create_compress(&jpeg_);
    jpeg_mem_dest(&jpeg_, &bytes_, &length_);
    jpeg_.image_width = size.width;
    jpeg_.image_height = size.height;
    jpeg_.input_components = 3;
    jpeg_.in_color_space = JCS_YCbCr;
    jpeg_set_defaults(&jpeg_);  // which are 4:2:0
    jpeg_set_quality(&jpeg_, quality, TRUE);
    jpeg_.raw_data_in = TRUE;
    jpeg_start_compress(&jpeg_, TRUE);
  }

  void write_rows(const Image& planes) {
    std::array<std::array<JSAMPROW, kJfifBlock>, 3> rows{};
    std::array components{rows[0].data(), rows[1].data(), rows[2].data()};
    for (int top = 0; top < planes.height(); top += kJfifBlock) {
      for (int index = 0; index < 3; ++index) {
        const Plane& plane = planes.plane(index);
        for (int y = 0; y < kJfifBlock >> plane.shift_y; ++y) {
          rows[index][y] = plane.row((top >> plane.shift_y) + y);
        }
      }
      jpeg_write_raw_data(&jpeg_, components.data(), kJfifBlock);
    }
  }

  jpeg_compress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf on_error_{};
  std::array<char, JMSG_LENGTH_MAX> reason_{};
  unsigned char* bytes_ = nullptr;
  unsigned long length_ = 0;
};

}  // namespace

std::string compress_on_cpu(const JfifPicture& picture, int quality) {
  return JpegCompressor().compress(picture, quality);
}

}  // namespace cudavision
