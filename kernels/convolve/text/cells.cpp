#include "convolve/text/cells.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "options/option.h"

namespace cudavision::weights_text {
namespace {

std::optional<double> plain_number(Text text) {
  text.remove_prefix(text.starts_with('+') && !text.starts_with("+-") ? 1 : 0);
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc{} && end == text.end() ? std::optional(value) : std::nullopt;
}

}  // namespace

Text trimmed(Text text, Text of) {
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

Cells cells_of(Text row) {
  row = trimmed(row);
  row.remove_suffix(row.ends_with(',') ? 1 : 0);
  Cells cells = has(row, ",") ? split_at(row, ",") : filled_pieces(row, kBlank);
  std::ranges::transform(cells, cells.begin(), [](Text cell) { return trimmed(cell); });
  return cells;
}

Table table_of(const Cells& rows) {
  Table table;
  std::ranges::transform(rows, std::back_inserter(table), cells_of);
  return table;
}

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

}  // namespace cudavision::weights_text
