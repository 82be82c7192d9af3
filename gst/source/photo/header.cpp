#include "source/photo/header.h"

#include <zlib.h>

#include <array>
#include <cstdlib>
#include <map>
#include <string>
#include <utility>

#include "readers/regex.h"
#include "source/bytes.h"

namespace cudavision {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kExifMark = "Exif\0\0"sv;

// From the first directory of a TIFF file, which is also the form of EXIF. 0 if it is not there.
std::uint64_t tiff_field(std::string_view tiff, std::uint64_t tag) {
  const auto number = tiff.starts_with("II") ? little_endian : big_endian;
  const std::size_t wide = number(tiff, 2, 2) == 43 ? 8 : 4;  // BigTIFF
  const std::size_t count_size = wide == 8 ? 8 : 2;
  const std::string_view directory = slice(tiff, number(tiff, wide, wide));
  std::string_view entry = slice(directory, count_size);
  for (std::uint64_t left = number(directory, 0, count_size); left > 0 && !entry.empty(); --left) {
    if (number(entry, 0, 2) == tag) {
      const std::uint64_t type = number(entry, 2, 2);
      return number(entry, 4 + wide, type == 3 ? 2 : type == 16 ? 8 : 4);
    }
    entry = slice(entry, 4 + 2 * wide);
  }
  return 0;
}

// EXIF counts before XMP, as it does for Pillow.
int orientation_in(std::string_view exif, std::string_view xmp) {
  const std::uint64_t number =
      tiff_field(slice(exif, exif.starts_with(kExifMark) ? kExifMark.size() : 0), 0x112);
  if (number != 0 || xmp.empty()) {
    return number <= 8 ? static_cast<int>(number) : 0;
  }
  const std::vector<std::string> found = Regex("tiff:Orientation(?:=\"|>)([1-8])").find(xmp);
  return found.empty() ? 0 : std::stoi(found[1]);
}

PhotoHeader tiff_header(std::string_view bytes) {
  return {tiff_field(bytes, 0x100), tiff_field(bytes, 0x101), orientation_in(bytes, {})};
}

// One picture of a JPEG file.
struct JpegPicture {
  PhotoHeader header;
  bool has_companions = false;  // such as a depth map, an HDR gain map or the other eye's view
  std::string_view exif;
  std::string_view rest;

  explicit JpegPicture(std::string_view bytes) {
    std::string_view xmp;
    for (std::size_t at = 0; (at = bytes.find('\xFF', at)) != std::string_view::npos;) {
      const std::uint64_t marker = big_endian(bytes, ++at, 1);
      if (marker == 0xD9) {
        rest = slice(bytes, at + 1);
        break;
      }
      // These have no length: padding, restarts, and what stands for 0xFF within a scan.
      if (marker < 0xC0 || marker == 0xFF || (marker >= 0xD0 && marker <= 0xD8)) {
        continue;
      }
      const std::size_t length = big_endian(bytes, at + 1, 2);
      const std::string_view data = slice(slice(bytes, at + 1, length), 2);
      at += 1 + length;
      if (marker < 0xD0 && marker != 0xC4 && marker != 0xCC) {
        header.height = std::max(header.height, big_endian(data, 1, 2));
        header.width = std::max(header.width, big_endian(data, 3, 2));
        header.has_tall_chroma_blocks = (big_endian(data, 10, 1) & 15) > 1;
      } else if (marker == 0xE1 && data.starts_with(kExifMark) && exif.empty()) {
        exif = data;
      } else if (marker == 0xE1 && data.starts_with("http://ns.adobe.com/xap/")) {
        xmp = data;
      }
      has_companions = has_companions || (marker == 0xE2 && data.starts_with("MPF"));
    }
    header.orientation = orientation_in(exif, xmp);
    has_companions = has_companions || xmp.find("Container:Directory") != std::string_view::npos;
  }
};

// In MJPEG, a picture of the same size follows, after padding or a few lines of heading. A phone's
// photo, which has EXIF, may have such a picture too, but in a block with a name.
PhotoHeader jpeg_header(std::string_view bytes) {
  constexpr std::size_t kMostHeading = 1024;
  JpegPicture first(bytes);
  const std::size_t next = first.rest.find("\xFF\xD8\xFF");
  const bool follows =
      next != std::string_view::npos && (first.rest.find_first_not_of("\0\r\n\xFF"sv) > next ||
                                         (first.exif.empty() && next <= kMostHeading));
  if (follows && !first.has_companions) {
    const PhotoHeader second = JpegPicture(first.rest.substr(next)).header;
    first.header.is_animated =
        second.width == first.header.width && second.height == first.header.height;
  }
  return first.header;
}

// GIMP and ImageMagick keep EXIF in a text chunk, as hex digits after three lines of heading.
std::string exif_in_text(const Chunk& chunk) {
  std::string text(slice(chunk.data, chunk.data.find('\0') + (chunk.name == "zTXt" ? 2 : 1)));
  if (chunk.name == "zTXt") {
    const std::string packed = std::exchange(text, std::string(1 << 18, '\0'));
    uLongf size = text.size();
    uncompress(reinterpret_cast<Bytef*>(text.data()), &size,
               reinterpret_cast<const Bytef*>(packed.data()), packed.size());
    text.resize(size);
  }
  const std::string digits = Regex("\\A(?:.*\n){3}|\\s").replace(text, "");
  std::string exif;
  for (std::size_t at = 0; at + 1 < digits.size(); at += 2) {
    exif += static_cast<char>(16 * g_ascii_xdigit_value(digits[at]) +
                              g_ascii_xdigit_value(digits[at + 1]));
  }
  return exif;
}

PhotoHeader png_header(std::string_view bytes) {
  PhotoHeader header{big_endian(bytes, 16, 4), big_endian(bytes, 20, 4)};
  std::string exif;
  std::string_view xmp;
  for (const Chunk& chunk : png_chunks(bytes)) {
    if (chunk.name == "acTL") {
      header.is_animated = big_endian(chunk.data, 0, 4) > 1;
    } else if (chunk.name == "eXIf") {
      exif = chunk.data;
    } else if (chunk.data.starts_with("Raw profile type exif\0"sv) && exif.empty()) {
      exif = exif_in_text(chunk);
    } else if (chunk.data.starts_with("XML:com.adobe.xmp\0"sv)) {
      xmp = chunk.data;
    }
  }
  header.orientation = orientation_in(exif, xmp);
  return header;
}

// Without a VP8X chunk, a WebP cannot be too large.
PhotoHeader webp_header(std::string_view bytes) {
  PhotoHeader header;
  std::string_view exif;
  std::string_view xmp;
  int frames = 0;
  for (bytes = slice(bytes, 12); !bytes.empty();) {
    const std::size_t size = little_endian(bytes, 4, 4);
    const std::string_view data = slice(bytes, 8, size);
    if (bytes.starts_with("VP8X") && header.width == 0) {
      header = {little_endian(data, 4, 3) + 1, little_endian(data, 7, 3) + 1};
    }
    exif = bytes.starts_with("EXIF") ? data : exif;
    xmp = bytes.starts_with("XMP ") ? data : xmp;
    frames += bytes.starts_with("ANMF") ? 1 : 0;
    bytes = slice(bytes, 8 + size + size % 2);
  }
  return {header.width, header.height, orientation_in(exif, xmp), frames > 1};
}

PhotoHeader gif_header(std::string_view bytes) {
  return {little_endian(bytes, 6, 2), little_endian(bytes, 8, 2), 0, gif_frames(bytes).size() > 1};
}

// Its properties are boxes that come before the data. A turn is anticlockwise, and then mirrored.
PhotoHeader avif_header(std::string_view bytes) {
  const std::string_view all = slice(bytes, bytes.find("ipco"));
  const std::string_view boxes = slice(all, 0, big_endian(bytes, bytes.find("ipco") - 4, 4));
  const auto box = [&](std::string_view name) { return slice(slice(boxes, boxes.find(name)), 4); };
  constexpr std::array kAsExif{1, 8, 3, 6, 4, 5, 2, 7, 2, 7, 4, 5};
  const std::size_t mirror = box("imir").empty() ? 0 : 1 + (big_endian(box("imir"), 0, 1) & 1);
  return {big_endian(box("ispe"), 4, 4), big_endian(box("ispe"), 8, 4),
          kAsExif.at(4 * mirror + (big_endian(box("irot"), 0, 1) & 3)),
          slice(bytes, 8, 4) == "avis"};
}

// The height is negative if the top row comes first. Only a file with bit masks has alpha.
PhotoHeader bmp_header(std::string_view bytes) {
  const std::size_t size = little_endian(bytes, 14, 4) == 12 ? 2 : 4;
  const std::int64_t height = static_cast<std::int32_t>(little_endian(bytes, 18 + size, size));
  return {.width = little_endian(bytes, 18, size),
          .height = static_cast<std::uint64_t>(std::abs(height)),
          .is_opaque = size == 2 || little_endian(bytes, 30, 4) == 0};
}

// For the formats with nothing but a size to tell.
template <auto kNumber, int kPlace, int kSize, int kAdded = 0>
PhotoHeader plain_header(std::string_view bytes) {
  return {kNumber(bytes, kPlace, kSize) + kAdded, kNumber(bytes, kPlace + kSize, kSize) + kAdded};
}

}  // namespace

PhotoHeader read_photo_header(std::string_view type, std::string_view bytes) {
  static const std::map<std::string_view, PhotoHeader (*)(std::string_view)> readers{
      {"image/avif", avif_header},
      {"image/bmp", bmp_header},
      {"image/gif", gif_header},
      {"image/jpeg", jpeg_header},
      {"image/png", png_header},
      {"image/qoi", plain_header<big_endian, 4, 4>},
      {"image/tiff", tiff_header},
      {"image/webp", webp_header},
      {"image/x-pcx", plain_header<little_endian, 8, 2, 1>},
      {"image/x-sgi", plain_header<big_endian, 6, 2>},
      {"image/x-tga", plain_header<little_endian, 12, 2>}};
  return readers.contains(type) ? readers.at(type)(bytes) : PhotoHeader{};
}

std::vector<GifFrame> gif_frames(std::string_view bytes) {
  const auto palette_size = [&](std::size_t flags_at) -> std::size_t {
    const std::uint64_t flags = little_endian(bytes, flags_at, 1);
    return (flags & 0x80) != 0 ? 6 << (flags & 7) : 0;
  };
  std::vector<GifFrame> frames;
  std::uint64_t delay = 0;
  for (std::size_t start = 0, at = 13 + palette_size(10); at < bytes.size() && bytes[at] != ';';) {
    const bool is_picture = bytes[at] == ',';
    delay = slice(bytes, at, 2) == "!\xF9" ? little_endian(bytes, at + 4, 2) : delay;
    at += is_picture ? 11 + palette_size(at + 9) : 2;
    while (const std::size_t block = little_endian(bytes, at++, 1)) {
      at += block;
    }
    if (is_picture) {
      frames.push_back({slice(bytes, start, at - start), std::exchange(delay, 0)});
      start = at;
    }
  }
  return frames;
}

std::vector<Chunk> png_chunks(std::string_view bytes) {
  std::vector<Chunk> chunks;
  for (bytes = slice(bytes, 8); g_ascii_isalpha(big_endian(bytes, 4, 1));) {
    const std::size_t size = big_endian(bytes, 0, 4);
    chunks.push_back({slice(bytes, 4, 4), slice(bytes, 8, size)});
    bytes = chunks.back().name == "IEND" ? "" : slice(bytes, 12 + size);
  }
  return chunks;
}

}  // namespace cudavision
