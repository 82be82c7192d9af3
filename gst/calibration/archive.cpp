#include "calibration/archive.h"

#define ZLIB_CONST
#include <zlib.h>

#include <memory>
#include <new>

#include "readers/flaw.h"
#include "readers/glib_handles.h"
#include "readers/npy.h"

namespace cudavision::calibration {
namespace {

Flaw damaged_zip() {
  return Flaw("is a ZIP archive that is damaged or cut short. Save it again with numpy.savez.");
}

// Stops a byte past `max_bytes`. Returns whether the data came to its proper end.
bool inflate_into(std::string& result, std::string_view packed, int window_bits,
                  std::size_t max_bytes) {
  z_stream stream{};
  if (inflateInit2(&stream, window_bits) != Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, Releaser<inflateEnd>> ender(&stream);
  result.resize(max_bytes + 1);
  stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
  stream.avail_in = packed.size();
  stream.next_out = reinterpret_cast<Bytef*>(result.data());
  stream.avail_out = result.size();
  int status = inflate(&stream, Z_FINISH);
  // Appending to a gzip file adds another stream.
  while (status == Z_STREAM_END && is_gzip(packed.substr(packed.size() - stream.avail_in))) {
    inflateReset(&stream);
    status = inflate(&stream, Z_FINISH);
  }
  result.resize(result.size() - stream.avail_out);
  return status == Z_STREAM_END;
}

std::string_view part_of(std::string_view zip, std::size_t start, std::size_t length) {
  if (start > zip.size() || length > zip.size() - start) {
    throw damaged_zip();
  }
  return zip.substr(start, length);
}

template <class Number>
Number number_at(std::string_view zip, std::size_t start) {
  return load<Number>(part_of(zip, start, sizeof(Number)).begin(), std::endian::little);
}

}  // namespace

std::string gunzipped(std::string_view bytes, std::size_t max_bytes) {
  constexpr int kGzipWindow = 16 + MAX_WBITS;
  std::string result;
  const bool is_whole = inflate_into(result, bytes, kGzipWindow, max_bytes);
  if (result.size() > max_bytes) {
    throw Flaw(
        "is compressed with gzip, and unpacks past the limit of {} MiB. If it is a .tar.gz, "
        "unpack it and give the calibration inside.",
        max_bytes >> 20);
  }
  if (!is_whole) {
    throw Flaw("is compressed with gzip, and is damaged or cut short. Save it again.");
  }
  return result;
}

std::string ZipMember::unpacked() const {
  std::string result;
  if (method == 0) {
    result = packed.substr(0, size);
  } else if (method != Z_DEFLATED || !inflate_into(result, packed, -MAX_WBITS, size)) {
    throw damaged_zip();
  }
  if (crc32(0, reinterpret_cast<const Bytef*>(result.data()), result.size()) != checksum) {
    throw damaged_zip();
  }
  return result;
}

// By the directory at the end, since NumPy leaves the sizes out of the header before each member.
// The offsets are those of PKWARE's APPNOTE, section 4.3.
std::vector<ZipMember> members_of_zip(std::string_view bytes) {
  const auto u16 = [&](std::size_t start) { return number_at<std::uint16_t>(bytes, start); };
  const auto u32 = [&](std::size_t start) { return number_at<std::uint32_t>(bytes, start); };
  const std::size_t end = bytes.rfind("PK\x05\x06");
  if (end == std::string_view::npos) {
    throw damaged_zip();
  }
  std::vector<ZipMember> members(u16(end + 10));
  std::size_t entry = u32(end + 16);
  for (ZipMember& member : members) {
    if (part_of(bytes, entry, 4) != "PK\x01\x02") {
      throw damaged_zip();
    }
    const std::size_t header = u32(entry + 42);
    const std::size_t data = header + 30 + u16(header + 26) + u16(header + 28);
    member = {.name = part_of(bytes, entry + 46, u16(entry + 28)),
              .packed = part_of(bytes, data, u32(entry + 20)),
              .method = u16(entry + 10),
              .checksum = u32(entry + 16),
              .size = u32(entry + 24)};
    entry += 46 + member.name.size() + u16(entry + 30) + u16(entry + 32);
  }
  return members;
}

}  // namespace cudavision::calibration
