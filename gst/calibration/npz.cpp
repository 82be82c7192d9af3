// numpy.savez writes a ZIP archive of .npy files. Each becomes a key with a flat list.
#include <optional>

#include "calibration/archive.h"
#include "calibration/document.h"
#include "readers/flaw.h"
#include "readers/npy.h"
#include "readers/regex.h"

namespace cudavision::calibration {
namespace {

// Larger ones are maps or image points.
constexpr std::size_t kMaxArrayBytes = 1024;
constexpr std::size_t kMaxArrays = 4096;

template <class Number>
std::string printed(const char* from, std::endian byte_order) {
  return std::format("{}", load<Number>(from, byte_order));
}

struct ValueType {
  std::string_view name;
  std::string (*print)(const char*, std::endian);
};

// A name ends with the number of bytes.
constexpr std::array<ValueType, 11> kValueTypes{{{"f8", printed<double>},
                                                 {"f4", printed<float>},
                                                 {"i8", printed<std::int64_t>},
                                                 {"i4", printed<std::int32_t>},
                                                 {"i2", printed<std::int16_t>},
                                                 {"i1", printed<std::int8_t>},
                                                 {"u8", printed<std::uint64_t>},
                                                 {"u4", printed<std::uint32_t>},
                                                 {"u2", printed<std::uint16_t>},
                                                 {"u1", printed<std::uint8_t>},
                                                 {"b1", printed<std::uint8_t>}}};

// Fortran's order goes down the columns, which are as many as the last length of the shape.
std::size_t stored_columns(const NpyHeader& header) {
  const std::vector<std::string> last = Regex(R"(\b([1-9]\d{0,3})L?[\s,]*+\)$)").find(header.shape);
  return header.is_fortran_order && !last.empty() ? std::stoul(last[1]) : 1;
}

// Nothing for a type that is not read, such as pickled objects.
std::optional<std::vector<std::string>> values_in(std::string_view npy) {
  if (npy.find("'descr': [") != std::string_view::npos) {  // records
    return std::nullopt;
  }
  const NpyHeader header = read_npy_header(npy);
  const std::string_view data = npy.substr(header.offset);
  const std::string_view name = std::string_view(header.type).substr(1);
  if (name.starts_with('U') || name.starts_with('S')) {
    // The names of models are in ASCII, which UTF-32 pads with zeros.
    std::string text(data);
    std::erase(text, '\0');
    return std::vector<std::string>{valid_utf8(text).get()};
  }
  const auto* type = std::ranges::find(kValueTypes, name, &ValueType::name);
  if (type == kValueTypes.end()) {
    return std::nullopt;
  }
  const std::endian order = header.type.starts_with('>') ? std::endian::big : std::endian::little;
  const std::size_t bytes = name.back() - '0';
  const std::size_t columns = stored_columns(header);
  const std::size_t rows = data.size() / bytes / columns;
  std::vector<std::string> values(rows * columns);
  for (std::size_t index = 0; index < values.size(); ++index) {
    values[index] = type->print(&data[(index % columns * rows + index / columns) * bytes], order);
  }
  return values;
}

}  // namespace

void parse_npz(std::string_view bytes, Document& document) {
  constexpr std::string_view kSuffix = ".npy";
  std::vector<ZipMember> members = members_of_zip(bytes);
  std::erase_if(members, [&](const ZipMember& member) { return !member.name.ends_with(kSuffix); });
  if (members.empty()) {
    throw Flaw(
        "is a ZIP archive with no NumPy arrays. Give the calibration inside it, or save the "
        "arrays with numpy.savez.");
  }
  if (members.size() > kMaxArrays) {
    throw Flaw("is an .npz file past the limit of {} arrays. Remove all but the calibration.",
               kMaxArrays);
  }
  for (const ZipMember& member : members) {
    const OwnedString key =
        valid_utf8(std::string(member.name, 0, member.name.size() - kSuffix.size()));
    const std::optional<std::vector<std::string>> values =
        member.size <= kMaxArrayBytes ? values_in(member.unpacked()) : std::nullopt;
    Node& field = document.add(document.root(), key.get(), values ? "" : kUnreadArray);
    for (const std::string& value : values.value_or(std::vector<std::string>{})) {
      document.add(field, "", value);
    }
  }
}

}  // namespace cudavision::calibration
