// Reads the fields of a file that may end anywhere.
#pragma once

#include <algorithm>
#include <cstdint>
#include <ranges>
#include <string_view>

namespace cudavision {

// As much of that range as there is.
inline std::string_view slice(std::string_view bytes, std::size_t offset,
                              std::size_t size = std::string_view::npos) {
  return bytes.substr(std::min(offset, bytes.size()), size);
}

// These two give 0 for a number that is not all there.
inline std::uint64_t big_endian(std::string_view bytes, std::size_t offset, std::size_t size) {
  const std::string_view field = slice(bytes, offset, size);
  std::uint64_t number = 0;
  for (const std::uint8_t byte : field) {
    number = number << 8 | byte;
  }
  return field.size() == size ? number : 0;
}

inline std::uint64_t little_endian(std::string_view bytes, std::size_t offset, std::size_t size) {
  const std::string_view field = slice(bytes, offset, size);
  std::uint64_t number = 0;
  for (const std::uint8_t byte : std::views::reverse(field)) {
    number = number << 8 | byte;
  }
  return field.size() == size ? number : 0;
}

}  // namespace cudavision
