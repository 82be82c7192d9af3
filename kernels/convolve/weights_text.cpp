#include "convolve/weights_text.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "convolve/text/cells.h"
#include "options/option.h"

namespace cudavision {
namespace weights_text {
namespace {

constexpr std::array<std::pair<Text, Text>, 13> kNamedWeights{{
    {"identity", "1"},
    {"box", "[1 1 1; 1 1 1; 1 1 1] / 9"},
    {"gaussian", "[1 2 1; 2 4 2; 1 2 1] / 16"},
    {"sharpen", "0 -1 0; -1 5 -1; 0 -1 0"},
    {"emboss", "-2 -1 0; -1 1 1; 0 1 2"},
    {"laplacian", "0 1 0; 1 -4 1; 0 1 0"},
    {"outline", "-1 -1 -1; -1 8 -1; -1 -1 -1"},
    {"sobel-x", "-1 0 1; -2 0 2; -1 0 1"},
    {"sobel-y", "-1 -2 -1; 0 0 0; 1 2 1"},
    {"prewitt-x", "-1 0 1; -1 0 1; -1 0 1"},
    {"prewitt-y", "-1 -1 -1; 0 0 0; 1 1 1"},
    {"scharr-x", "-3 0 3; -10 0 10; -3 0 3"},
    {"scharr-y", "-3 -10 -3; 0 0 0; 3 10 3"},
}};

// Not a spreadsheet's #DIV/0! or #N/A, nor the sign in 25 %.
bool starts_comment(Text line, std::size_t at, bool may_be_matlab) {
  const auto is_capital = [&](std::size_t place) {
    return place < line.size() && (std::isupper(line[place] & 0xFF) != 0 || line[place] == '/');
  };
  const bool is_first = line.find_first_not_of(kBlank) == at;
  if (line[at] == '%') {
    return is_first || (may_be_matlab && line[at - 1] == ' ');
  }
  return (is_first || std::isblank(line[at - 1] & 0xFF) != 0) &&
         !(is_capital(at + 1) && is_capital(at + 2));
}

// With plain signs and line ends, and no comments. Each line stays in its place.
std::string cleaned(Text given) {
  if (given.size() > kMaxWeightsBytes) {
    refuse("The text is over the limit of {} MiB.", kMaxWeightsBytes >> 20);
  }
  std::string text(given);
  for (const auto& [old, by] : std::initializer_list<std::pair<Text, Text>>{
           {"\r\n", "\n"}, {"\r", "\n"}, {"\u2212", "-"}, {"\u00A0", " "}}) {
    replace_all(text, old, by);
  }
  std::string kept;
  bool has_bracket = false;
  for (Text rest = text; !rest.empty();) {
    Text line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    if (const std::size_t at = line.find_first_of("#%");
        at != Text::npos && starts_comment(line, at, has_bracket || has(line, "["))) {
      line = line.substr(0, at);
    }
    has_bracket = has_bracket || has(line, "[");
    const bool is_excels_hint = kept.empty() && line.starts_with("sep=");
    kept.append(is_excels_hint ? "" : line).append("\n");
  }
  return kept;
}

// Octave's save writes a diagonal matrix, a range or a sparse one as something else than its rows,
// and says so only in a comment.
void check_octave_type(Text text) {
  constexpr Text kType = "# type: ";
  const std::size_t at = text.find(kType);
  if (at == Text::npos || !has(text, "# name: ")) {
    return;
  }
  const Text rest = text.substr(at + kType.size());
  const Text type = rest.substr(0, rest.find_first_of("\r\n"));
  if (has(rest, kType)) {
    refuse("Octave saved several variables. Save only the weights, with csvwrite.");
  }
  if ((type != "matrix" && type != "float matrix" && !type.ends_with("scalar")) ||
      has(rest, "# ndims: ")) {
    refuse("Octave's \"{}\" is not saved as rows. Use csvwrite(file, full(weights)).",
           excerpt(type));
  }
}

Weights weights_named(Text given) {
  std::string name = lower_case(given);
  std::ranges::replace(name, '_', '-');
  std::string known;
  for (const auto& [own_name, text] : kNamedWeights) {
    if (name == own_name) {
      return has(text, "[") ? read_array(text) : read_rows(text);
    }
    known += std::format("{}, ", own_name);
  }
  if (name.starts_with("box") && trimmed(name, kDigits) == "box" && name.size() < 10) {
    const int side = number_in<int>(Text(name).substr(3), "The side of a box");
    check_weights_size(side, side);
    return {side, side, std::vector(std::size_t{1} * side * side, 1.0 / (side * side))};
  }
  refuse(
      "No weights are called \"{}\". The names are {}and a box with its side, such as box5. A "
      "file goes in `location`, or is a Path in Python.",
      excerpt(given), known);
}

}  // namespace
}  // namespace weights_text

Weights parse_kernel(std::string_view text) {
  using namespace weights_text;
  const std::string clean = cleaned(text);
  if (has(clean, "[")) {
    return read_array(clean);
  }
  const Text whole = trimmed(clean);
  const bool is_word = !whole.empty() && whole.find_first_of(" \t\n,;") == Text::npos;
  return is_word && !is_weight(whole) ? weights_named(whole) : read_rows(whole);
}

Weights parse_weights_file(std::string_view text) {
  using namespace weights_text;
  const std::string clean = cleaned(text);
  check_octave_type(text);
  return has(clean, "[") ? read_array(clean) : read_table(clean);
}

std::string kernel_text(const Weights& weights) {
  std::string text;
  for (std::size_t index = 0; index < weights.values.size(); ++index) {
    text += index == 0 ? "" : index % weights.width == 0 ? "; " : " ";
    text += std::format("{}", weights.values[index]);
  }
  return text;
}

}  // namespace cudavision
