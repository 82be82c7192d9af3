// Weights without brackets, where a comma or a semicolon can mean two things.
#include <algorithm>
#include <cstdint>

#include "convolve/text/cells.h"

namespace cudavision::weights_text {
namespace {

// Such as 0,25.
bool is_one_number_or_two(Text row) {
  const std::size_t comma = row.find(',');
  return comma != Text::npos && weight_in(row) && weight_in(row.substr(0, comma)) &&
         weight_in(row.substr(comma + 1));
}

bool starts_as_fraction(Text row) { return row.starts_with("0,") || row.starts_with("-0,"); }

// As in Roberts' cross or a difference, and as nobody would write a column of decimals.
bool are_pairs_of_digits(const Cells& rows) {
  const auto is_pair = [](Text row) {
    const Text digits = trimmed(row, "-");
    return digits.size() == 3 && digits[1] == ',' &&
           (!starts_as_fraction(row) || row == "0,0" || row == "0,1");
  };
  const auto is_twins = [](Text row) { return trimmed(row, "-").front() == row.back(); };
  const auto all = [&](const auto& test) { return std::ranges::all_of(rows, test); };
  return all(is_pair) && (rows.size() == 2 || all(is_twins)) && !all(starts_as_fraction) &&
         !all([](Text row) { return row.ends_with('0'); });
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

// Whether the cells are exactly 0, 1, 2 and so on.
bool counts(const Cells& cells) {
  int place = 0;
  return std::ranges::all_of(cells, [&](Text cell) { return cell == std::to_string(place++); });
}

Cells first_column(const Table& table) {
  Cells column;
  for (const Cells& cells : table) {
    column.push_back(cells.empty() ? "" : cells[0]);
  }
  return column;
}

// pandas numbers the columns and the rows by default, and leaves the corner empty.
Table without_numbering(Table table) {
  if (table.size() < 2 || table[0].size() < 2 || !table[0][0].empty()) {
    return table;
  }
  Table body(table.begin() + 1, table.end());
  if (!counts({table[0].begin() + 1, table[0].end()}) || !counts(first_column(body))) {
    return table;
  }
  for (Cells& cells : body) {
    cells.erase(cells.begin());
  }
  return body;
}

// One numbered side alone may be weights. Only the shape, or the look of the others, gives it away.
void check_for_numbering(const Table& table) {
  std::size_t decimals = 0;
  for (const Cells& cells : table) {
    decimals += std::ranges::count_if(
        cells, [](Text cell) { return cell.find_first_of(".,e") != Text::npos; });
  }
  const auto is_suspect = [&](const Cells& side, std::size_t depth) {
    return side.size() > 1 && depth > 1 && counts(side) &&
           ((side.size() > 2 && depth != side.size()) || decimals == side.size() * (depth - 1));
  };
  const bool is_header_of_2x2 = table[0] == Cells{"0", "1"} && table.size() == 3;
  if (is_header_of_2x2 || is_suspect(table[0], table.size()) ||
      is_suspect(first_column(table), table[0].size())) {
    refuse(
        "The first row or column counts from 0, as a header does. Save with header=False and "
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

// Whether its semicolons separate cells. A sheet puts no space after them.
bool is_row_of_sheet(Text line) {
  const Cells pieces = filled_pieces(line, ";");
  if (!std::ranges::all_of(pieces, is_weight) || are_pairs_of_digits(pieces)) {
    return false;
  }
  if (has(line, "; ")) {
    refuse("The semicolons of the one line could separate rows or columns. {}", kUseBrackets);
  }
  return true;
}

}  // namespace

Weights read_rows(Text text) {
  const Cells rows = filled_pieces(text, ";\n");
  if (!rows.empty() && std::ranges::all_of(rows, is_one_number_or_two) &&
      std::ranges::all_of(rows, starts_as_fraction)) {
    refuse_comma_in(rows[0]);
  }
  return weights_of(table_of(rows));
}

Weights read_table(Text text) {
  // A line of tabs alone is a sheet's empty row.
  Cells lines = split_at(text, "\n");
  std::erase_if(lines, [](Text line) { return line.empty(); });
  const Text separator = separator_of(lines);
  if (separator != ";") {  // then it can only end a row
    std::ranges::transform(lines, lines.begin(), [](Text line) { return trimmed(line, "; "); });
  } else if (lines.size() == 1 && !is_row_of_sheet(lines[0])) {
    return read_rows(lines[0]);
  }
  if (const auto doubtful = std::ranges::find_if(lines, is_one_number_or_two);
      separator == "," && doubtful != lines.end() && std::ranges::all_of(lines, is_weight) &&
      !are_pairs_of_digits(lines) && lines[0] != ",0") {
    refuse_comma_in(*doubtful);
  }
  Table table;
  for (const Text line : lines) {
    table.push_back(separator == " " ? filled_pieces(line, " \t,") : split_at(line, separator));
  }
  table = cropped(without_numbering(std::move(table)));
  Weights weights = weights_of(table);
  check_decimal_marks(table, separator == ";");
  check_for_numbering(table);
  return weights;
}

}  // namespace cudavision::weights_text
