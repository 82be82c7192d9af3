#include "convolve/weights_text.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdint>
#include <format>
#include <optional>
#include <stdexcept>

#include "options/option.h"

namespace cudavision {
namespace {

using Text = std::string_view;
using Cells = std::vector<Text>;
using Table = std::vector<Cells>;

constexpr Text kBlank = " \t\n";
constexpr Text kDigits = "0123456789";
constexpr Text kNameLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_.0123456789";
constexpr Text kUseBrackets = "Write the rows in brackets, as in [[0.5, 1], [1, 0.5]].";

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

template <class... Values>
[[noreturn]] void refuse(std::format_string<Values...> text, Values&&... values) {
  throw std::invalid_argument(std::format(text, std::forward<Values>(values)...));
}

bool has(Text text, Text part) { return text.find(part) != Text::npos; }

Text trimmed(Text text, Text of = kBlank) {
  text.remove_prefix(std::min(text.find_first_not_of(of), text.size()));
  return text.substr(0, text.find_last_not_of(of) + 1);
}

// A message must stay UTF-8, so this ends between two letters.
Text excerpt(Text text) {
  std::size_t length = std::min<std::size_t>(text.size(), 40);
  while (length > 0 && length < text.size() && (text[length] & 0xC0) == 0x80) {
    --length;
  }
  return text.substr(0, std::min(length, text.find('\n')));
}

// The pieces are trimmed, and may be empty. A mark between quotes does not split.
Cells split_at(Text text, Text marks) {
  Cells pieces;
  bool is_quoted = false;
  std::size_t start = 0;
  for (std::size_t at = 0; at <= text.size(); ++at) {
    if (at == text.size() || (!is_quoted && has(marks, text.substr(at, 1)))) {
      pieces.push_back(trimmed(text.substr(start, at - start), " \n"));
      start = at + 1;
    } else if (text[at] == '"') {
      is_quoted = !is_quoted;
    }
  }
  return pieces;
}

Cells filled_pieces(Text text, Text marks) {
  Cells pieces = split_at(text, marks);
  std::erase_if(pieces, [](Text piece) { return trimmed(piece).empty(); });
  return pieces;
}

void replace_all(std::string& text, Text old, Text by) {
  std::string result;
  std::size_t done = 0;
  for (std::size_t at = text.find(old); at != Text::npos; at = text.find(old, done)) {
    result.append(text, done, at - done).append(by);
    done = at + old.size();
  }
  text = result.append(text, done);
}

// Not a spreadsheet's #DIV/0! or #N/A, nor the sign in 25 %.
bool starts_comment(Text line, std::size_t at, bool may_be_matlab) {
  const auto is_capital = [&](std::size_t place) {
    return place < line.size() && (std::isupper(line[place] & 0xFF) != 0 || line[place] == '/');
  };
  const bool is_first = line.find_first_not_of(kBlank) == at;
  if (line[at] == '%') {
    return is_first || (may_be_matlab && line[at - 1] == ' ');
  }
  return (is_first || line[at - 1] == ' ') && !(is_capital(at + 1) && is_capital(at + 2));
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

std::optional<double> plain_number(Text text) {
  text.remove_prefix(text.starts_with('+') && !text.starts_with("+-") ? 1 : 0);
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc{} && end == text.end() ? std::optional(value) : std::nullopt;
}

// A comma that is still in a cell is a decimal one.
std::optional<double> weight_in(Text cell) {
  std::string text = lower_case(trimmed(cell));
  std::ranges::replace(text, ',', '.');
  if (text == "true" || text == "false") {
    return text == "true" ? 1 : 0;
  }
  const std::size_t slash = text.find('/');
  const std::optional<double> above = plain_number(Text(text).substr(0, slash));
  const std::optional<double> below =
      slash == Text::npos ? 1 : plain_number(Text(text).substr(slash + 1));
  return above && below ? std::optional(*above / *below) : std::nullopt;
}

bool is_weight(Text cell) { return weight_in(cell).has_value(); }

Weights weights_of(const Table& table) {
  Weights weights{0, 0, {}};
  for (const Cells& cells : table) {
    ++weights.height;
    for (int column = 1; const Text cell : cells) {
      const std::optional<double> weight = weight_in(cell);
      if (cell.empty()) {
        refuse("Row {}, column {} is empty. Write 0 for no weight.", weights.height, column);
      }
      if (!weight) {
        refuse("Row {}, column {} is \"{}\", which is not a number. {}", weights.height, column,
               excerpt(cell),
               has(cell, "...") ? "A printed array leaves weights out, so use numpy.save."
               : weights.values.empty() && std::isalpha(cell[0] & 0xFF) != 0
                   ? "Remove titles and headers, or start their lines with #."
                   : "Write numbers such as -0.5, 1e-3 or 1/9, and separate all in one way.");
      }
      weights.values.push_back(*weight);
      ++column;
    }
    if (cells.size() != table[0].size()) {
      refuse("The rows differ in length: row 1 has {} weights, and row {} has {}.", table[0].size(),
             weights.height, cells.size());
    }
    weights.width = static_cast<int>(cells.size());
  }
  validate(weights);
  return weights;
}

// Commas separate them, or else spaces do.
Cells cells_of(Text row) {
  row = trimmed(row);
  row.remove_suffix(row.ends_with(',') ? 1 : 0);
  Cells cells = has(row, ",") ? split_at(row, ",") : filled_pieces(row, kBlank);
  std::ranges::transform(cells, cells.begin(), [](Text cell) { return trimmed(cell); });
  return cells;
}

Table table_of(const Cells& lines) {
  Table table;
  std::ranges::transform(lines, std::back_inserter(table), cells_of);
  return table;
}

// Arrays in brackets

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

// Tables

// Such as 0,25.
bool is_one_number_or_two(Text row) {
  const std::size_t comma = row.find(',');
  return comma != Text::npos && weight_in(row) && weight_in(row.substr(0, comma)) &&
         weight_in(row.substr(comma + 1));
}

[[noreturn]] void refuse_comma_in(Text row) {
  refuse("\"{}\" could be one weight or two. Write a decimal point, or a space after the comma.",
         excerpt(row));
}

// A spreadsheet can write 1820 as 1,820 or 1.820, so some cell must show what its mark means.
void check_decimal_marks(const Table& table, bool points_may_group) {
  Cells with_comma;
  Cells with_point;
  std::size_t count = 0;
  for (const Cells& cells : table) {
    count += cells.size();
    std::ranges::copy_if(cells, std::back_inserter(with_comma), [](Text c) { return has(c, ","); });
    std::ranges::copy_if(cells, std::back_inserter(with_point), [](Text c) { return has(c, "."); });
  }
  if (!with_comma.empty() && !with_point.empty()) {
    refuse(R"("{}" has a comma and "{}" a point. Write no separator of thousands.)",
           excerpt(with_comma[0]), excerpt(with_point[0]));
  }
  const auto may_be_thousands = [](Text cell) {
    const Text digits = trimmed(cell, "+-");
    const std::size_t mark = digits.find_first_not_of(kDigits);
    return mark >= 1 && mark <= 3 && digits[0] != '0' && digits.size() == mark + 4 &&
           trimmed(digits, kDigits).size() == 1;
  };
  const Cells& marked = points_may_group && with_comma.empty() ? with_point : with_comma;
  if (!marked.empty() && (marked.size() < count || !with_comma.empty()) &&
      std::ranges::all_of(marked, may_be_thousands)) {
    refuse("\"{}\" could have decimals or thousands. Write four decimals, or no separator.",
           marked[0]);
  }
}

// pandas numbers the columns and the rows, unless it is told not to.
void check_for_numbering(const Weights& weights) {
  const auto counts = [&](int length, int right, int down) {
    int place = 0;
    while (place < length && weights.at(place * right, place * down) == place) {
      ++place;
    }
    return length > 2 && place == length;
  };
  if (weights.width != weights.height && std::min(weights.width, weights.height) > 1 &&
      (counts(weights.width, 1, 0) || counts(weights.height, 0, 1))) {
    refuse(
        "The first row or column counts 0, 1, 2, as a header does. Save with header=False and "
        "index=False, or else put the weights in brackets.");
  }
}

// Without the empty cells that lie around the weights on a sheet.
Table cropped(Table table) {
  std::ptrdiff_t margin = PTRDIFF_MAX;
  for (Cells& cells : table) {
    std::ranges::transform(cells, cells.begin(), [](Text cell) { return trimmed(cell, " \t\""); });
    while (!cells.empty() && cells.back().empty()) {
      cells.pop_back();
    }
    if (!cells.empty()) {
      margin = std::min(margin, std::ranges::find_if_not(cells, &Text::empty) - cells.begin());
    }
  }
  for (Cells& cells : table) {
    cells.erase(cells.begin(), cells.begin() + std::min(margin, std::ssize(cells)));
  }
  while (!table.empty() && table.back().empty()) {
    table.pop_back();
  }
  table.erase(table.begin(), std::ranges::find_if_not(table, &Cells::empty));
  return table;
}

// Between the cells of a line. A space stands for any run of blanks.
Text separator_of(const Cells& lines) {
  const auto separates = [&](Text mark) {
    return std::ranges::any_of(lines, [&](Text line) {
      return filled_pieces(line, mark).size() > 1 && (mark != "\t" || !has(line, ",\t"));
    });
  };
  for (const Text mark : {";", "\t", ",", " "}) {
    if (separates(mark)) {
      return mark;
    }
  }
  // No line has two weights, but empty cells may put them in different columns.
  for (const Text mark : {";", "\t", ","}) {
    if (std::ranges::any_of(lines, [&](Text line) { return line.starts_with(mark); })) {
      return mark;
    }
  }
  return " ";
}

Weights read_table(Cells lines) {
  const Text separator = separator_of(lines);
  if (separator != ";") {  // then it can only end a row
    std::ranges::transform(lines, lines.begin(), [](Text line) { return trimmed(line, "; "); });
  }
  if (separator == "," && std::ranges::all_of(lines, is_weight) &&
      std::ranges::any_of(lines, is_one_number_or_two)) {
    refuse_comma_in(*std::ranges::find_if(lines, is_one_number_or_two));
  }
  Table table;
  for (const Text line : lines) {
    table.push_back(separator == " " ? filled_pieces(line, " \t,") : split_at(line, separator));
  }
  table = cropped(std::move(table));
  Weights weights = weights_of(table);
  check_decimal_marks(table, separator == ";");
  check_for_numbering(weights);
  return weights;
}

Weights read_rows(Text text) {
  const Cells lines = filled_pieces(text, ";\n");
  if (!lines.empty() && std::ranges::all_of(lines, [](Text row) {
        return is_one_number_or_two(row) && (row.starts_with("0,") || row.starts_with("-0,"));
      })) {
    refuse_comma_in(lines[0]);
  }
  return weights_of(table_of(lines));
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
      "file goes in `location`.",
      excerpt(given), known);
}

}  // namespace

Weights parse_kernel(std::string_view text) {
  const std::string clean = cleaned(text);
  if (has(clean, "[")) {
    return read_array(clean);
  }
  const Text whole = trimmed(clean);
  const bool is_word = !whole.empty() && whole.find_first_of(" \t\n,;") == Text::npos;
  return is_word && !is_weight(whole) ? weights_named(whole) : read_rows(whole);
}

Weights parse_weights_file(std::string_view text) {
  const std::string clean = cleaned(text);
  if (has(clean, "[")) {
    return read_array(clean);
  }
  // A line of tabs alone is a sheet's empty row.
  Cells lines = split_at(clean, "\n");
  std::erase_if(lines, [](Text line) { return line.empty(); });
  if (lines.size() != 1 || separator_of(lines) != ";") {
    return read_table(std::move(lines));
  }
  if (std::ranges::all_of(filled_pieces(lines[0], ";"), is_weight)) {
    refuse("The semicolons of the one line could separate rows or columns. {}", kUseBrackets);
  }
  return read_rows(lines[0]);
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
