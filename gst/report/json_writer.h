// Appends JSON to a text as it goes. To build and dump a tree for each line takes five times as
// long.
#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <optional>
#include <string>
#include <string_view>

namespace cudavision {

class JsonWriter {
 public:
  explicit JsonWriter(std::string& text) : text_(text) {}

  // A key must need no escapes. The value of a function is an object, whose keys it adds.
  template <class Value>
  JsonWriter& add(std::string_view key, const Value& value) {
    begin(key);
    write(value);
    return *this;
  }

  // A list of objects, whose keys add_keys(item) adds.
  template <class Items, class AddKeys>
  JsonWriter& add_list(std::string_view key, const Items& items, const AddKeys& add_keys) {
    begin(key);
    text_ += '[';
    for (const auto& item : items) {
      text_ += text_.back() == '[' ? "" : ",";
      write([&] { add_keys(item); });
    }
    text_ += ']';
    return *this;
  }

 private:
  void begin(std::string_view key) {
    if (text_.back() != '{') {
      text_ += ',';
    }
    text_ += '"';
    text_.append(key).append("\":");
  }

  void write(std::nullopt_t /*nothing*/) { text_ += "null"; }
  void write(double number);
  // Bytes that are not UTF-8 become U+FFFD.
  void write(std::string_view words);

  template <std::integral Whole>
  void write(Whole number) {
    if constexpr (std::same_as<Whole, bool>) {
      text_ += number ? "true" : "false";
    } else {
      std::array<char, 20> digits{};
      text_.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
    }
  }

  template <class Value>
  void write(const std::optional<Value>& value) {
    value ? write(*value) : write(std::nullopt);
  }

  template <std::invocable AddKeys>
  void write(const AddKeys& add_keys) {
    text_ += '{';
    add_keys();
    text_ += '}';
  }

  std::string& text_;
};

}  // namespace cudavision
