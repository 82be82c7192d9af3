// A map in NumPy's .npy format: height x width x 2, with the source's x and y for each pixel.
#include <algorithm>
#include <bit>
#include <filesystem>

#include "calibration/calibration.h"
#include "calibration/flaw.h"
#include "readers/regex.h"

namespace cudavision::calibration {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kMaxHeaderBytes = 65536;

struct Layout {
  Size size;
  std::size_t value_bytes;
  std::endian byte_order;
  bool is_fortran_order;
  std::size_t offset;  // of the first value

  [[nodiscard]] std::size_t pixels() const {
    return static_cast<std::size_t>(size.width) * size.height;
  }
  [[nodiscard]] std::size_t file_bytes() const { return offset + pixels() * 2 * value_bytes; }
};

template <class Number>
Number load(const char* from, std::endian byte_order) {
  std::array<char, sizeof(Number)> bytes{};
  std::copy_n(from, bytes.size(), bytes.begin());
  if (byte_order != std::endian::native) {
    std::ranges::reverse(bytes);
  }
  return std::bit_cast<Number>(bytes);
}

// After the magic come two bytes of version, the header's length, and the header.
std::string_view header_in(std::string_view start) {
  if (!start.starts_with(kMagic) || start.size() < 12) {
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
    throw Flaw("has a header that is cut short or over the limit of {} KiB. Save the map again.",
               kMaxHeaderBytes >> 10);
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

Size size_in(const std::string& shape) {
  // Python 2 put an L after each length.
  const std::vector<std::string> match =
      Regex(R"(^\(\s*(\d+)L?\s*,\s*(\d+)L?\s*,\s*2L?[\s,]*\)$)").find(shape);
  if (match.empty()) {
    throw Flaw("has the shape {:.80}, not (height, width, 2). Save numpy.dstack([map_x, map_y]).",
               shape);
  }
  const auto length = [&](const std::string& digits) {
    guint64 value = 0;
    if (!g_ascii_string_to_unsigned(digits.c_str(), 10, 1, kMaxDimension, &value, nullptr)) {
      throw Flaw("has the shape {:.80}, and the limit is 1 to {} a side. Give it the frames' size.",
                 shape, kMaxDimension);
    }
    return static_cast<int>(value);
  };
  return {length(match[2]), length(match[1])};
}

Layout read_layout(const UserFile& file) {
  const std::string start = file.read_start(kMaxHeaderBytes);
  const std::string_view header = header_in(start);
  const std::string type = entry(header, "descr", R"(['"]([^'"]+)['"])");
  if (type != "<f4" && type != ">f4" && type != "<f8" && type != ">f8") {
    throw Flaw(R"(holds values of the type "{:.40}". Save them as float32 or float64.)", type);
  }
  return {.size = size_in(entry(header, "shape", R"((\([^)]*\)))")),
          .value_bytes = type.ends_with('4') ? sizeof(float) : sizeof(double),
          .byte_order = type.starts_with('<') ? std::endian::little : std::endian::big,
          .is_fortran_order = entry(header, "fortran_order", "(True|False)") == "True",
          .offset = static_cast<std::size_t>(header.data() - start.data()) + header.size()};
}

void check_length(std::size_t bytes, const Layout& layout) {
  if (bytes < layout.file_bytes()) {
    throw Flaw("is cut short: it has {} of {} bytes. Save the map again.", bytes,
               layout.file_bytes());
  }
}

std::vector<Point<float>> decode(const std::string& bytes, const Layout& layout) {
  const auto value = [&](std::size_t index) {
    const char* from = &bytes[layout.offset + index * layout.value_bytes];
    return layout.value_bytes == sizeof(float)
               ? load<float>(from, layout.byte_order)
               : static_cast<float>(load<double>(from, layout.byte_order));
  };
  const std::size_t width = layout.size.width;
  const std::size_t height = layout.size.height;
  const std::size_t from_x_to_y = layout.is_fortran_order ? layout.pixels() : 1;
  std::vector<Point<float>> points;
  points.reserve(layout.pixels());
  for (std::size_t row = 0; row < height; ++row) {
    for (std::size_t column = 0; column < width; ++column) {
      const std::size_t x =
          layout.is_fortran_order ? column * height + row : (row * width + column) * 2;
      points.push_back({value(x), value(x + from_x_to_y)});
    }
  }
  return points;
}

}  // namespace

void check_map(const UserFile& file) {
  blaming(file, [&] {
    const Layout layout = read_layout(file);
    check_length(std::filesystem::file_size(file.path), layout);
  });
}

std::vector<Point<float>> read_map(const UserFile& file, Size frame) {
  return blaming(file, [&] {
    const Layout layout = read_layout(file);
    if (layout.size != frame) {
      throw Flaw("is for {}x{}, but the frames are {}x{}. Save a map of the shape ({}, {}, 2).",
                 layout.size.width, layout.size.height, frame.width, frame.height, frame.height,
                 frame.width);
    }
    const std::string bytes = file.read_start(layout.file_bytes());
    check_length(bytes.size(), layout);
    return decode(bytes, layout);
  });
}

}  // namespace cudavision::calibration
