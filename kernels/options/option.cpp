#include "options/option.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <format>
#include <stdexcept>

namespace cudavision {
namespace {

// In the words that a launch line takes.
bool flag_in(std::string_view text, const char* name) {
  const std::string word = lower_case(text);
  const bool is_on = word == "true" || word == "yes" || word == "t" || word == "1";
  if (!is_on && word != "false" && word != "no" && word != "f" && word != "0") {
    throw std::invalid_argument(
        std::format("{} is \"{:.40}\", but must be true or false.", name, text));
  }
  return is_on;
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), [](char letter) {
    return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  });
  return lower;
}

template <class Number>
Number number_in(std::string_view text, const char* name) {
  Number value{};
  if (const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
      error != std::errc{} || end != text.end()) {
    throw std::invalid_argument(std::format("{} is \"{:.40}\", but must be a {}number.", name, text,
                                            std::is_integral_v<Number> ? "whole " : ""));
  }
  return value;
}

template double number_in(std::string_view, const char*);
template int number_in(std::string_view, const char*);

int Choices::value_named(std::string_view setting, std::string_view name) const {
  std::string names;
  for (const Choice& choice : all) {
    if (name == choice.name) {
      return choice.value;
    }
    names += std::format("{}\"{}\"", names.empty() ? "" : " or ", choice.name);
  }
  throw std::invalid_argument(std::format("{} must be {}, not \"{:.40}\".", setting, names, name));
}

const char* Choices::name_of(int value) const {
  return std::ranges::find(all, value, &Choice::value)->name;
}

bool Option::is_called(std::string_view word) const {
  return std::ranges::equal(word, std::string_view(name), {},
                            [](char letter) { return letter == '_' ? '-' : letter; });
}

void Option::check(const void* params) const { check_range(name, get(params), least, most); }

void Option::set_from_text(void* params, std::string_view text) const {
  set(params, kind == Kind::kChoice  ? choices.value_named(name, text)
              : kind == Kind::kFlag  ? static_cast<int>(flag_in(text, name))
              : kind == Kind::kWhole ? number_in<int>(text, name)
                                     : number_in<double>(text, name));
}

void check_range(std::string_view name, double value, double least, double most) {
  if (std::isnan(value) || value < least || value > most) {
    throw std::invalid_argument(
        std::format("{} is {}, but must be from {} to {}.", name, value, least, most));
  }
}

}  // namespace cudavision
