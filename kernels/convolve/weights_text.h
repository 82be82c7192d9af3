// Weights as people and their programs write them. Text that could mean two things is refused.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "convolve/weights.h"

namespace cudavision {

inline constexpr std::size_t kMaxWeightsBytes = std::size_t{1} << 20;

// Both take UTF-8, and an array in brackets as Python or MATLAB has it. They give valid weights, or
// throw std::invalid_argument, naming the cause.

// Also a name such as "sharpen", or rows that are separated by semicolons.
Weights parse_kernel(std::string_view text);
// Also a table with a row on each line, whose cells semicolons may separate.
Weights parse_weights_file(std::string_view text);

// What parse_kernel() reads back exactly.
std::string kernel_text(const Weights& weights);

}  // namespace cudavision
