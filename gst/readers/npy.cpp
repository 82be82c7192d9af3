#include "readers/npy.h"

#include "readers/flaw.h"
#include "readers/regex.h"

namespace cudavision {
namespace {

// After the magic come two bytes of version, the header's length, and the header.
std::string_view header_in(std::string_view start) {
  if (!start.starts_with(kNpyMagic) || start.size() < 12) {
    throw Flaw("is not a .npy file. Write it with numpy.save, not savez or tofile.");
  }
  const int version = static_cast<std::uint8_t>(start[6]);
  if (version < 1 || version > 3) {
    throw Flaw("has .npy version {}, not 1, 2 or 3. Write it with numpy.save.", version);
  }
  const std::size_t length = version == 1 ? load<std::uint16_t>(&start[8], std::endian::little)
                                          : load<std::uint32_t>(&start[8], std::endian::little);
  const std::string_view header = start.substr(version == 1 ? 10 : 12, length);
  if (header.size() < length) {
    throw Flaw("has a header that is cut short or over the limit of {} KiB. Save it again.",
               kMaxNpyHeaderBytes >> 10);
  }
  return header;
}

// The header is a Python dictionary. `value` is a pattern with one group.
std::string entry(std::string_view header, const char* key, const char* value) {
  const std::vector<std::string> match =
      Regex(std::format(R"(['"]{}['"]\s*:\s*{})", key, value).c_str()).find(header);
  if (match.empty()) {
    throw Flaw(R"(has no valid "{}" in its header. Save a plain array with numpy.save.)", key);
  }
  return match[1];
}

}  // namespace

NpyHeader read_npy_header(std::string_view start) {
  const std::string_view header = header_in(start);
  return {.type = entry(header, "descr", R"(['"]([^'"]+)['"])"),
          .shape = entry(header, "shape", R"((\([^)]*\)))"),
          .is_fortran_order = entry(header, "fortran_order", "(True|False)") == "True",
          .offset = static_cast<std::size_t>(header.data() - start.data()) + header.size()};
}

}  // namespace cudavision
