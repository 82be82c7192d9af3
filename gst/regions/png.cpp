// libpng's simplified interface would apply gamma, so this uses the full one.
#include <glib.h>
#include <png.h>

#include <array>
#include <csetjmp>
#include <cstring>
#include <format>
#include <new>

#include "regions/picture.h"

namespace cudavision {
namespace {

// Every kind of PNG is expanded to this: R, G, B and alpha, each big-endian.
using WideSample = std::array<png_byte, 2>;
using WidePixel = std::array<WideSample, 4>;

// Only 0 becomes 0, so that a 16-bit mask of 0 and 1 survives.
std::uint8_t narrowed(WideSample sample) {
  const int value = sample[0] << 8 | sample[1];
  return value == 0 ? 0 : std::max((value + 128) / 257, 1);
}

// The pixels that one run of rows holds: all, or those of one pass of an interlaced file.
struct Pass {
  int left = 0;
  int top = 0;
  int step_x = 1;
  int step_y = 1;
};

class PngDecoder {
 public:
  PngDecoder(const UserFile& file, std::string_view bytes)
      : file_(file),
        unread_(bytes),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail,
                                    [](png_structp, png_const_charp) {})),
        info_(png_create_info_struct(png_)) {}
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;

  Picture decode() {
    if (info_ == nullptr) {
      throw std::bad_alloc();
    }
    checked([&] { read_header(); });
    Picture picture(file_, png_get_image_width(png_, info_), png_get_image_height(png_, info_));
    const int type = png_get_color_type(png_, info_);
    if ((type & PNG_COLOR_MASK_ALPHA) != 0 || png_get_valid(png_, info_, PNG_INFO_tRNS) != 0) {
      picture.alpha = Bitmap(picture.brightness.width, picture.brightness.height);
    }
    if (const int bits = png_get_bit_depth(png_, info_); type == PNG_COLOR_TYPE_GRAY && bits < 8) {
      picture.unit = 255 / ((1 << bits) - 1);
    }
    std::vector<WidePixel> row(picture.brightness.width);
    checked([&] { read_pixels(picture, row); });
    return picture;
  }

 private:
  // libpng leaves `body` by longjmp, so nothing in it may need a destructor.
  template <class Body>
  void checked(const Body& body) {
    if (setjmp(png_jmpbuf(png_)) != 0) {
      throw file_.error(std::format("is a damaged PNG image: {}. Save it again.", reason_.data()));
    }
    body();
  }

  static void fail(png_structp png, png_const_charp reason) {
    auto& kept = static_cast<PngDecoder*>(png_get_error_ptr(png))->reason_;
    g_strlcpy(kept.data(), reason, kept.size());
    png_longjmp(png, 1);
  }

  static void supply(png_structp png, png_bytep to, std::size_t bytes) {
    std::string_view& unread = static_cast<PngDecoder*>(png_get_io_ptr(png))->unread_;
    if (bytes > unread.size()) {
      png_error(png, "it is cut short");
    }
    std::memcpy(to, unread.data(), bytes);
    unread.remove_prefix(bytes);
  }

  void read_header() {
    png_set_read_fn(png_, this, supply);
    // Picture has a lower limit, and a better message.
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    // Skips every optional chunk but transparency, which must not be dropped if it is damaged.
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_set_crc_action(png_, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
    png_read_info(png_, info_);
  }

  // Indices that were saved with no colours get a palette of black alone. All but 0 are the region.
  void replace_blank_palette() {
    png_colorp colors = nullptr;
    int count = 0;
    const auto is_black = [](png_color color) { return color.red + color.green + color.blue == 0; };
    if (png_get_color_type(png_, info_) == PNG_COLOR_TYPE_PALETTE &&
        png_get_PLTE(png_, info_, &colors, &count) != 0 &&
        std::all_of(colors, colors + count, is_black)) {
      std::array<png_color, PNG_MAX_PALETTE_LENGTH> palette{};
      std::fill(palette.begin() + 1, palette.end(), png_color{255, 255, 255});
      png_set_PLTE(png_, info_, palette.data(), 1 << png_get_bit_depth(png_, info_));
    }
  }

  void read_pixels(Picture& picture, std::span<WidePixel> row) {
    replace_blank_palette();
    png_set_expand_16(png_);
    png_set_gray_to_rgb(png_);
    png_set_add_alpha(png_, 0xFFFF, PNG_FILLER_AFTER);
    png_read_update_info(png_, info_);
    if (png_get_interlace_type(png_, info_) == PNG_INTERLACE_NONE) {
      read_pass({}, picture, row);
    } else {
      for (int pass = 0; pass < PNG_INTERLACE_ADAM7_PASSES; ++pass) {
        read_pass({PNG_PASS_START_COL(pass), PNG_PASS_START_ROW(pass), PNG_PASS_COL_OFFSET(pass),
                   PNG_PASS_ROW_OFFSET(pass)},
                  picture, row);
      }
    }
    png_read_end(png_, nullptr);
  }

  void read_pass(const Pass& pass, Picture& picture, std::span<WidePixel> row) {
    const int width = picture.brightness.width;
    for (int y = pass.top; y < picture.brightness.height && pass.left < width; y += pass.step_y) {
      png_read_row(png_, reinterpret_cast<png_bytep>(row.data()), nullptr);
      for (int x = pass.left, index = 0; x < width; x += pass.step_x, ++index) {
        const auto& [red, green, blue, alpha] = row[index];
        picture.set(x, y, narrowed(red), narrowed(green), narrowed(blue));
        if (!picture.alpha.values.empty()) {
          picture.alpha.row(y)[x] = narrowed(alpha);
        }
      }
    }
  }

  const UserFile& file_;
  std::string_view unread_;
  std::array<char, 256> reason_{};
  png_structp png_;
  png_infop info_;
};

}  // namespace

Picture decode_png(const UserFile& file, std::string_view bytes) {
  return PngDecoder(file, bytes).decode();
}

}  // namespace cudavision
