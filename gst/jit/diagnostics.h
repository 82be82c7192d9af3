// Says what a compiler found, in terms of the user's own file.
#pragma once

#include "jit/source.h"

namespace cudavision::jit {

// From the log of NVRTC, g++ or clang++, each error as "name:line: error: ...", with that line.
std::string explain(std::string_view log, const Source& source, const std::string& compiler);

// With the user's functions under the names that the user gave them.
std::string without_our_names(std::string_view message);

}  // namespace cudavision::jit
