// Label files of lines. What stands around a label is dropped only if every line has it.
#include <algorithm>
#include <format>
#include <set>

#include "readers/label_forms.h"
#include "readers/regex.h"

namespace cudavision::label_forms {
namespace {

Labels split(const std::string& text, const char* separators) {
  const std::string padding = std::string(" \t\r\n") + separators;
  Labels parts;
  for (std::size_t begin = text.find_first_not_of(padding); begin != std::string::npos;) {
    const std::size_t end = text.find_first_of(separators, begin);
    parts.push_back(text.substr(begin, text.find_last_not_of(padding, end) + 1 - begin));
    begin = text.find_first_not_of(padding, end);
  }
  return parts;
}

// The pattern's group in each line, or else the lines.
Labels captured_in_all(const Labels& lines, const char* pattern) {
  const Regex regex(pattern);
  Labels parts;
  for (const std::string& line : lines) {
    std::vector<std::string> groups = regex.find(line);
    if (groups.empty()) {
      return lines;
    }
    parts.push_back(std::move(groups[1]));
  }
  return parts;
}

// As in source code, the last line may lack its comma.
Labels without_terminators(const Labels& lines) {
  Labels names;
  for (const std::string& line : lines) {
    const std::size_t length = line.find_last_not_of(",; \t") + 1;
    if (length == 0 || (length == line.size() && &line != &lines.back())) {
      return lines;
    }
    names.push_back(line.substr(0, length));
  }
  return names;
}

// A quote inside is doubled, as in CSV and YAML, or has a backslash.
Labels without_quotes(Labels labels) {
  const Regex quoted(R"(^(["'])((?:\\.|\1\1|(?!\1).)++)\1$)");
  const Regex in_double(R"(\\(["'\\])|"("))");
  const Regex in_single(R"(\\(["'\\])|'('))");
  for (std::string& label : labels) {
    if (const std::vector<std::string> groups = quoted.find(label); !groups.empty()) {
      label = (groups[1] == "'" ? in_single : in_double).replace(groups[2], R"(\1\2)");
    }
  }
  return labels;
}

// Where the index stands in a line. The second group is what separates it from the name.
struct Column {
  const char* pattern;
  int index_group;
  int name_group;
};

// A spreadsheet can write 1 as 1.0.
constexpr Column kIndexFirst{
    R"(^["']?(\d{1,9})(?:\.0(?=[,;\t]))?["']?( *+[:,;=|\t]|[.)]\s|\s++-\s|\s)\s*+(.+))", 1, 3};
constexpr Column kIndexLast{R"(^(.*?\S)( *+[:,;=|\t]|\s)\s*+["']?(\d{1,9})(?:\.0)?["']?$)", 3, 1};

struct Table {
  std::vector<Indexed> rows;
  std::vector<std::string_view> other_lines;
  bool has_marks = true;  // and not spaces alone, between the columns
};

// Such as "id,name", or pandas' ",0".
bool is_heading(const std::string& line) {
  return !Regex(R"(^(?:[^,;\t\d]*+[,;\t][^,;\t\d]++|,0)$)").find(line).empty();
}

Table table_in(const Labels& lines, const Column& column) {
  const Regex regex(column.pattern);
  Table table;
  for (const std::string& line : lines) {
    if (const std::vector<std::string> groups = regex.find(line); !groups.empty()) {
      table.rows.push_back({std::stoul(groups[column.index_group]), groups[column.name_group]});
      table.has_marks &= groups[2] != " ";
    } else if (line.find_first_not_of(",;") != std::string::npos &&  // an empty row
               (&line != lines.data() || lines.size() < 3 || !is_heading(line))) {
      table.other_lines.emplace_back(line);
    }
  }
  return table;
}

// As in "1 star", "2 stars". A long list has a few names twice anyway, as ImageNet has "crane".
bool needs_its_numbers(const Table& table) {
  constexpr std::size_t kLongList = 50;
  std::set<std::string_view> names;
  for (const Indexed& row : table.rows) {
    names.emplace(row.name.data(), row.name.size() - (row.name.ends_with('s') ? 1 : 0));
  }
  const std::size_t count = table.rows.size();
  const std::size_t repeats = count - names.size();
  return table.has_marks || count >= kLongList ? 2 * repeats >= count : repeats > 0;
}

bool has_indices(const Table& table) {
  const std::size_t count = table.rows.size();
  if (count <= table.other_lines.size()) {
    return false;
  }
  std::set<std::size_t> numbers;
  for (const Indexed& row : table.rows) {
    numbers.insert(row.index);
  }
  const std::size_t first = *numbers.begin();
  if (first > 1 || needs_its_numbers(table)) {
    return false;
  }
  if (table.other_lines.empty() && numbers.size() == count &&
      *numbers.rbegin() == first + count - 1) {
    return table.has_marks || count > 1 || first == 0;
  }
  // After "0:" and "1:", a gap is a fault. It is none in "1 euro", "5 euros" or "1:2", "4:3".
  return table.has_marks && std::ranges::none_of(table.rows, [](const Indexed& row) {
           return g_ascii_isdigit(row.name.front());
         });
}

Labels without_indices(const Labels& lines, const UserFile& file) {
  for (const Column& column : {kIndexFirst, kIndexLast}) {
    if (Table table = table_in(lines, column); has_indices(table)) {
      if (!table.other_lines.empty()) {
        throw file.error(std::format(
            R"(has an index on most lines, but not on "{:.40}". Give each line an index and a )"
            "name, and remove all else.",
            table.other_lines[0]));
      }
      return in_order(std::move(table.rows), file);
    }
  }
  return lines;
}

}  // namespace

Labels from_lines(const std::string& text, const UserFile& file) {
  if (!Regex(R"((?m)^item\s*+\{)").find(text).empty()) {
    throw file.error("is a label map of TensorFlow (.pbtxt). Give its names, one on each line.");
  }
  Labels lines = split(text, "\r\n");
  if (lines.size() == 1) {
    lines = split(lines[0], ";");
  }
  if (lines.empty()) {
    return lines;
  }
  lines = captured_in_all(without_terminators(lines), R"(^[-*]\s++(.+))");
  lines = captured_in_all(lines, R"(^n\d{8}(?:\s*+[:,;]|\s)\s*+(.+))");  // WordNet's synsets
  return without_quotes(without_indices(lines, file));
}

}  // namespace cudavision::label_forms
