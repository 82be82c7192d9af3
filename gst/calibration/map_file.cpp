// A map in NumPy's .npy format: height x width x 2, with the source's x and y for each pixel.
#include <bit>
#include <filesystem>

#include "calibration/calibration.h"
#include "readers/flaw.h"
#include "readers/npy.h"
#include "readers/regex.h"

namespace cudavision::calibration {
namespace {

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
  const NpyHeader header = read_npy_header(file.read_start(kMaxNpyHeaderBytes));
  const std::string& type = header.type;
  if (type != "<f4" && type != ">f4" && type != "<f8" && type != ">f8") {
    throw Flaw(R"(holds values of the type "{:.40}". Save them as float32 or float64.)", type);
  }
  return {.size = size_in(header.shape),
          .value_bytes = type.ends_with('4') ? sizeof(float) : sizeof(double),
          .byte_order = type.starts_with('<') ? std::endian::little : std::endian::big,
          .is_fortran_order = header.is_fortran_order,
          .offset = header.offset};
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
