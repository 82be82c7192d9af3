// One setting of a filter: its name, range and words, and where it lies in the filter's parameters.
// Its default is that member's initial value.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace cudavision {

struct Choice {
  template <class Enum>
  Choice(Enum chosen, const char* short_name, const char* words)
      : value(static_cast<int>(chosen)), name(short_name), description(words) {}

  int value;
  const char* name;
  const char* description;
};

struct Choices {
  const char* type_name = nullptr;  // for GObject
  std::vector<Choice> all;

  // Throws std::invalid_argument, which names the setting and its choices.
  [[nodiscard]] int value_named(std::string_view setting, std::string_view name) const;
  [[nodiscard]] const char* name_of(int value) const;
};

// `params` is always the struct that the option's member belongs to.
struct Option {
  enum class Kind : std::uint8_t { kReal, kWhole, kChoice, kFlag };

  template <class Params, class Value>
  Option(const char* own_name, Value Params::* member, double from, double to, const char* words)
      : name(own_name),
        help(words),
        kind(std::is_enum_v<Value>         ? Kind::kChoice
             : std::is_same_v<Value, bool> ? Kind::kFlag
             : std::is_integral_v<Value>   ? Kind::kWhole
                                           : Kind::kReal),
        least(from),
        most(to),
        get([member](const void* params) {
          return static_cast<double>(static_cast<const Params*>(params)->*member);
        }),
        set([member](void* params, double value) {
          static_cast<Params*>(params)->*member = static_cast<Value>(value);
        }) {}

  template <class Params, class Enum>
  Option(const char* own_name, Enum Params::* member, Choices among, const char* words)
      : Option(own_name, member, 0, UINT8_MAX, words) {
    choices = std::move(among);
  }

  template <class Params>
  Option(const char* own_name, bool Params::* member, const char* words)
      : Option(own_name, member, 0, 1, words) {}

  // A _ stands for a -, as in Python's names.
  [[nodiscard]] bool is_called(std::string_view word) const;
  // These throw std::invalid_argument, saying what was expected.
  void check(const void* params) const;
  void set_from_text(void* params, std::string_view text) const;

  const char* name;
  const char* help;
  Kind kind;
  double least;
  double most;
  Choices choices;
  std::function<double(const void* params)> get;
  std::function<void(void* params, double value)> set;
};

// Of ASCII's letters.
std::string lower_case(std::string_view text);

// These throw likewise.
template <class Number>
Number number_in(std::string_view text, const char* name);
void check_range(std::string_view name, double value, double least, double most);

}  // namespace cudavision
