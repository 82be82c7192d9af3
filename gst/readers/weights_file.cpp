#include "readers/weights_file.h"

#include "convolve/weights_text.h"
#include "readers/flaw.h"
#include "readers/npy.h"
#include "readers/regex.h"

namespace cudavision {
namespace {

struct RealType {
  template <class Number>
  static constexpr RealType of(char kind) {
    return {kind, sizeof(Number), [](const char* from, std::endian byte_order) {
              return static_cast<double>(load<Number>(from, byte_order));
            }};
  }

  char kind;
  std::size_t bytes;
  double (*read)(const char* from, std::endian byte_order);
};

constexpr std::array kRealTypes{RealType::of<_Float16>('f'),      RealType::of<float>('f'),
                                RealType::of<double>('f'),        RealType::of<long double>('f'),
                                RealType::of<std::int8_t>('i'),   RealType::of<std::int16_t>('i'),
                                RealType::of<std::int32_t>('i'),  RealType::of<std::int64_t>('i'),
                                RealType::of<std::uint8_t>('u'),  RealType::of<std::uint16_t>('u'),
                                RealType::of<std::uint32_t>('u'), RealType::of<std::uint64_t>('u'),
                                RealType::of<std::uint8_t>('b')};

// `name` is such as "<f8".
const RealType& real_type_named(const std::string& name) {
  for (const RealType& type : kRealTypes) {
    if (name.substr(1) == std::format("{}{}", type.kind, type.bytes)) {
      return type;
    }
  }
  throw Flaw("holds {}. Save an array of real numbers, such as array.astype(float).",
             name.ends_with('O')   ? "pickled objects, which are never loaded"
             : name.find('c') == 1 ? "complex numbers"
                                   : std::format("values of the type \"{:.40}\"", name));
}

// With no values yet.
Weights weights_shaped(const std::string& shape) {
  // Python 2 put an L after each length.
  const std::vector<std::string> sides =
      Regex(R"(^\(\s*(?:(\d{1,18})L?\s*,\s*)?(\d{1,18})L?[\s,]*\)$)").find(shape);
  if (sides.empty()) {
    throw Flaw(
        "has the shape {:.80}, but weights have one or two dimensions. All channels get the same "
        "weights.",
        shape);
  }
  const long long height = sides[1].empty() ? 1 : std::stoll(sides[1]);
  const long long width = std::stoll(sides[2]);
  check_weights_size(width, height);
  return {static_cast<int>(width), static_cast<int>(height), {}};
}

Weights weights_in_npy(std::string_view bytes) {
  const NpyHeader header = read_npy_header(bytes.substr(0, kMaxNpyHeaderBytes));
  const RealType& type = real_type_named(header.type);
  const std::endian order = header.type.starts_with('>') ? std::endian::big : std::endian::little;
  Weights weights = weights_shaped(header.shape);
  const std::size_t needed = header.offset + type.bytes * weights.width * weights.height;
  if (bytes.size() != needed) {
    throw Flaw("{}. Save the weights again.",
               bytes.size() < needed
                   ? std::format("is cut short: it has {} of {} bytes", bytes.size(), needed)
                   : "has more after its array, such as a second one");
  }
  for (int y = 0; y < weights.height; ++y) {
    for (int x = 0; x < weights.width; ++x) {
      const int index = header.is_fortran_order ? x * weights.height + y : y * weights.width + x;
      weights.values.push_back(type.read(&bytes[header.offset + index * type.bytes], order));
    }
  }
  validate(weights);
  return weights;
}

}  // namespace

Weights read_weights(const UserFile& file) {
  try {
    return blaming(file, [&] {
      // The header of a .npy file tells more of why it is too long than its length does.
      if (file.read_start(kNpyMagic.size()) == kNpyMagic) {
        return weights_in_npy(file.read_start(kMaxWeightsBytes));
      }
      return parse_weights_file(
          file.as_text(file.read(kMaxWeightsBytes),
                       "Save the weights with numpy.save, or as text such as CSV."));
    });
  } catch (const std::invalid_argument& error) {
    throw file.error(std::format("cannot be used. {}", error.what()));
  }
}

}  // namespace cudavision
