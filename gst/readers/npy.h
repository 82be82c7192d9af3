// NumPy's .npy format, which maps, weights and the members of an .npz file have.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

namespace cudavision {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";
inline constexpr std::size_t kMaxNpyHeaderBytes = 65536;

struct NpyHeader {
  std::string type;   // such as "<f8"
  std::string shape;  // such as "(3, 3)"
  bool is_fortran_order;
  std::size_t offset;  // of the first value
};

// Throws a Flaw.
NpyHeader read_npy_header(std::string_view start);

template <class Number>
Number load(const char* from, std::endian byte_order) {
  std::array<char, sizeof(Number)> bytes{};
  std::copy_n(from, bytes.size(), bytes.begin());
  if (byte_order != std::endian::native) {
    std::ranges::reverse(bytes);
  }
  return std::bit_cast<Number>(bytes);
}

}  // namespace cudavision
