// Reads the files that users name in properties. Errors name the property and the path.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace cudavision {

struct FileError : std::runtime_error {
  enum class Kind : std::uint8_t { kMissing, kUnreadable, kInvalid };

  explicit FileError(const std::string& text, Kind of_kind = Kind::kInvalid)
      : std::runtime_error(text), kind(of_kind) {}

  Kind kind;
};

// What the first bytes say that a file is, such as "a Python pickle". Empty if they do not.
std::string_view binary_form_of(std::string_view bytes);

struct UserFile {
  const char* property;
  std::string path;

  // At most `bytes` from the start of a regular file.
  [[nodiscard]] std::string read_start(std::size_t bytes) const;
  // Refuses a longer file before it reads or allocates anything.
  [[nodiscard]] std::string read(std::size_t max_bytes) const;
  // As UTF-8 with no byte-order mark, from UTF-8 or from UTF-16 with one. The lines of a Markdown
  // fence around it become blank. `remedy` is for bytes that are no text at all.
  [[nodiscard]] std::string as_text(std::string_view bytes, std::string_view remedy) const;
  [[nodiscard]] std::string read_text(std::size_t max_bytes) const {
    return as_text(read(max_bytes), "Give a text file.");
  }

  // `problem` completes 'The labels file "a.txt" ...', with the cause and the remedy.
  [[nodiscard]] FileError error(const std::string& problem) const;
};

}  // namespace cudavision
