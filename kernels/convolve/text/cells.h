// What the readers of weights in text share. They throw std::invalid_argument, naming the cause.
#pragma once

#include <format>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "convolve/weights.h"

namespace cudavision::weights_text {

using Text = std::string_view;
using Cells = std::vector<Text>;
using Table = std::vector<Cells>;

inline constexpr Text kBlank = " \t\n";
inline constexpr Text kDigits = "0123456789";
inline constexpr Text kUseBrackets = "Write the rows in brackets, as in [[0.5, 1], [1, 0.5]].";

template <class... Values>
[[noreturn]] void refuse(std::format_string<Values...> text, Values&&... values) {
  throw std::invalid_argument(std::format(text, std::forward<Values>(values)...));
}

inline bool has(Text text, Text part) { return text.find(part) != Text::npos; }
Text trimmed(Text text, Text of = kBlank);
// Short enough for a message.
Text excerpt(Text text);
void replace_all(std::string& text, Text old, Text by);

// The pieces are trimmed, and may be empty. A mark between quotes does not split.
Cells split_at(Text text, Text marks);
Cells filled_pieces(Text text, Text marks);
// Commas separate them, or else spaces do.
Cells cells_of(Text row);
Table table_of(const Cells& rows);

// A comma that is still in a cell is a decimal one.
std::optional<double> weight_in(Text cell);
inline bool is_weight(Text cell) { return weight_in(cell).has_value(); }
Weights weights_of(const Table& table);

// In brackets, as Python or MATLAB has it.
Weights read_array(Text text);
// Rows that are separated by semicolons.
Weights read_rows(Text text);
// A row on each line, as a spreadsheet or numpy.savetxt writes it.
Weights read_table(Text text);

}  // namespace cudavision::weights_text
