// An array in brackets, as it is pasted from Python or MATLAB.
#include <algorithm>

#include "convolve/text/cells.h"

namespace cudavision::weights_text {
namespace {

constexpr Text kNameLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_.0123456789";

// Removes `start` and the space after it, if the text has it.
bool take(Text& text, Text start) {
  const bool is_there = text.starts_with(start);
  text = trimmed(text.substr(is_there ? start.size() : 0));
  return is_there;
}

// What stands around the brackets, as in: k = 1/16 * np.array([...], dtype=float) / 2;
struct Wrapping {
  Wrapping(Text before, Text after) : rest(trimmed(before)) {
    if (const std::size_t sign = rest.find('=');
        sign != Text::npos && trimmed(trimmed(rest.substr(0, sign)), kNameLetters).empty()) {
      rest = trimmed(rest.substr(sign + 1));
    }
    if (const std::size_t sign = rest.find('*'); sign != Text::npos) {
      times = number(rest.substr(0, sign));
      rest = trimmed(rest.substr(sign + 1));
    }
    if (!rest.empty()) {
      const Text call = rest.substr(rest.rfind('.') + 1);
      is_python = call == "array(" || call == "tensor(" || call == "float32(";
      expect(is_python && trimmed(rest, kNameLetters) == "(");
    }
    rest = trimmed(after, " \t\n;");
    if (is_python) {
      expect(has(rest, ")") && (rest.starts_with(',') || rest.starts_with(')')));
      rest = trimmed(rest.substr(rest.find(')') + 1));
    }
    if (take(rest, "/") || take(rest, "./")) {
      expect(!has(rest, "/"));
      over = number(rest);
    } else if (take(rest, "*")) {
      if (!is_python && !has(after, ";") && trimmed(rest, kDigits).empty()) {
        refuse("\"* {}\" repeats a list in Python, and multiplies in MATLAB. Write each weight.",
               excerpt(rest));
      }
      times *= number(rest);
    } else {
      expect(rest.empty());
    }
  }

  void expect(bool is_understood) const {
    if (!is_understood) {
      refuse("\"{}\" stands outside the brackets. Give only the weights.", excerpt(rest));
    }
  }
  [[nodiscard]] double number(Text text) const {
    const std::optional<double> value = weight_in(trimmed(text, " ()"));
    expect(value.has_value());
    return value.value_or(0);
  }

  Text rest;  // what has not been read yet
  bool is_python = false;
  double times = 1;
  double over = 1;
};

// Each row has its own brackets, and may go over several lines.
Cells nested_rows(Text inside) {
  Cells found;
  while (!(inside = trimmed(inside, " \t\n,;")).empty()) {
    const std::size_t end = inside.find_first_of("[]", 1);
    if (end != Text::npos && inside[0] == '[' && inside[end] == '[') {
      refuse("The array has more than two dimensions. All channels get the same weights.");
    }
    if (end == Text::npos || inside[0] != '[') {
      refuse("\"{}\" is not a row in brackets.", excerpt(inside));
    }
    found.push_back(inside.substr(1, end - 1));
    inside.remove_prefix(end + 1);
  }
  return found;
}

// In one pair of brackets, MATLAB starts a row with each line. NumPy breaks its one row at 75
// letters, and Python after any comma.
Table flat_rows(Text inside) {
  constexpr std::size_t kPrintedWidth = 75;
  const Cells lines = filled_pieces(inside, ";\n");
  Table table = table_of(lines);
  if (lines.size() < 2 || has(inside, ";")) {
    return table;
  }
  const std::size_t width = inside.find('\n') + 1;
  const bool is_full =
      width + width / std::max<std::size_t>(table[0].size(), 1) + 2 > kPrintedWidth;
  if (is_full && width <= kPrintedWidth && table.back().size() < table[0].size()) {
    return {cells_of(inside)};
  }
  if (is_full || lines[0].ends_with(',')) {
    refuse("The lines could be rows, or one long row. {}", kUseBrackets);
  }
  return table;
}

}  // namespace

Weights read_array(Text text) {
  const std::size_t open = text.find('[');
  const std::size_t close = text.rfind(']');
  if (std::ranges::count(text, '[') != std::ranges::count(text, ']') || close < open) {
    refuse("The brackets do not match.");
  }
  const Wrapping wrapping(text.substr(0, open), text.substr(close + 1));
  std::string inside(text.substr(open + 1, close - open - 1));
  const bool is_nested = trimmed(inside).starts_with('[');
  if (!is_nested) {
    replace_all(inside, "...\n", " ");  // MATLAB's way to go on with a row
  } else if (has(inside, "...")) {
    refuse("The array was printed with ... in place of some weights. Save it with numpy.save.");
  }
  Weights weights = weights_of(is_nested            ? table_of(nested_rows(inside))
                               : wrapping.is_python ? Table{cells_of(inside)}
                                                    : flat_rows(inside));
  for (double& value : weights.values) {
    value = value * wrapping.times / wrapping.over;
  }
  validate(weights);
  return weights;
}

}  // namespace cudavision::weights_text
