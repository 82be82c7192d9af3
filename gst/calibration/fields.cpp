// Looks up keys in a Document, and reads their values.
#include <glib.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ranges>

#include "calibration/document.h"
#include "readers/flaw.h"

namespace cudavision::calibration {
namespace {

const Node* find_own(const Node& parent, std::string_view key) {
  const Node* found = nullptr;
  for (const Node& child : parent.children) {
    if (is_same_name(child.role.empty() ? child.key : child.role, key)) {
      if (found != nullptr && (found->text != child.text || found->children != child.children)) {
        throw Flaw(R"(has "{}" twice, with different values. Remove one.)", child.key);
      }
      found = &child;
    }
  }
  return found;
}

double to_number(std::string_view word, const Node& field) {
  const std::string_view digits = word.substr(word.starts_with('+') ? 1 : 0);
  double value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  if (error != std::errc{} || end != digits.end() || !std::isfinite(value)) {
    throw Flaw(R"(has "{:.40}" in "{}", which is not a finite number such as -0.25. {})", word,
               field.key,
               word.find_first_of("0123456789") == std::string_view::npos
                   ? "A calibration that fails gives NaN or infinity: calibrate again."
                   : "Write it in that form.");
  }
  return value;
}

void collect_numbers(const Node& node, const Node& field, std::vector<double>& numbers) {
  std::string_view text = node.text;
  for (std::string_view word = take_word(text); !word.empty(); word = take_word(text)) {
    numbers.push_back(to_number(word, field));
  }
  for (const Node& child : node.children) {
    if (!child.key.empty()) {
      throw Flaw(R"(has "{:.40}" in "{}", where a list of numbers or "data" belongs. Write one.)",
                 child.key, field.key);
    }
    if (child.text.empty() && child.children.empty()) {
      throw Flaw(R"(has an empty entry in "{}". Fill it in.)", field.key);
    }
    collect_numbers(child, field, numbers);
  }
}

}  // namespace

bool is_same_name(std::string_view a, std::string_view b) {
  const auto letters = std::views::filter(
      [](char letter) { return letter != ' ' && letter != '_' && letter != '-'; });
  return std::ranges::equal(a | letters, b | letters, {}, g_ascii_tolower, g_ascii_tolower);
}

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names, [&](auto known) { return is_same_name(name, known); });
}

const Node* find(const Node& parent, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (const Node* found = find_own(parent, key)) {
      return found;
    }
  }
  // YAML inherits keys from the map, or the list of maps, under "<<".
  const Node* inherited = find_own(parent, "<<");
  if (inherited == nullptr) {
    return nullptr;
  }
  for (const Node& item : inherited->children) {
    if (const Node* found = item.key.empty() ? find(item, keys) : nullptr) {
      return found;
    }
  }
  return find(*inherited, keys);
}

std::string_view text_of(const Node& field) {
  std::string_view text = field.children.size() == 1 ? field.children.front().text : field.text;
  return take_word(text, "\"\r\n");
}

std::string_view text_under(const Node& parent, std::string_view key) {
  const Node* field = find(parent, {key});
  return field != nullptr ? text_of(*field) : "";
}

std::vector<double> numbers_of(const Node& field) {
  if (field.text == kUnreadArray) {
    throw Flaw(R"(has pickled objects, an unusual type or too many values in "{}". Save it as a )"
               "small array of floats.",
               field.key);
  }
  const Node* data = find(field, {"data"});
  std::vector<double> numbers;
  collect_numbers(data != nullptr ? *data : field, field, numbers);

  const Node* rows = find(field, {"rows"});
  const Node* columns = find(field, {"cols"});
  if (rows != nullptr && columns != nullptr &&
      to_number(text_of(*rows), field) * to_number(text_of(*columns), field) !=
          static_cast<double>(numbers.size())) {
    throw Flaw(
        R"(has {} numbers in "{}", but gives it {:.40} rows and {:.40} columns. Mend either.)",
        numbers.size(), field.key, text_of(*rows), text_of(*columns));
  }
  return numbers;
}

}  // namespace cudavision::calibration
