// Reads the files that users name in properties. Errors name the property and the path.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace cudavision {

struct FileError : std::runtime_error {
  enum class Kind : std::uint8_t { kMissing, kUnreadable, kInvalid };

  explicit FileError(const std::string& text, Kind of_kind = Kind::kInvalid)
      : std::runtime_error(text), kind(of_kind) {}

  Kind kind;
};

struct UserFile {
  const char* property;
  std::string path;

  // At most `bytes` from the start of a regular file.
  [[nodiscard]] std::string read_start(std::size_t bytes) const;
  // Refuses a longer file before it reads or allocates anything.
  [[nodiscard]] std::string read(std::size_t max_bytes) const;
  // As UTF-8 with no byte-order mark, from UTF-8 or from UTF-16 with one.
  [[nodiscard]] std::string read_text(std::size_t max_bytes) const;

  // `problem` completes 'The labels file "a.txt" ...', with the cause and the remedy.
  [[nodiscard]] FileError error(const std::string& problem) const;
};

}  // namespace cudavision
