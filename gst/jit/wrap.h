// Turns a user's kernel into the whole text that a compiler gets, for one format and one device.
#pragma once

#include <optional>

#include "core/image.h"
#include "jit/source.h"

namespace cudavision::jit {

// What a kernel is compiled for. Sizes, ranges and colour matrices are only its arguments.
struct Target {
  Format format;
  SampleKind kind = SampleKind::kLevels;
  std::optional<int> generation;  // of the GPU, such as 90; without one, the CPU
};

// The pixels that one of a GPU's threads paints.
struct RunShape {
  int width = 1;
  int height = 1;
  std::array<int, kMaxPlanes> alignment{1, 1, 1};  // of each stored plane's rows, in bytes
};

struct Wrapped {
  std::string text;
  RunShape run;
};

// What the compiler's messages call the user's text, and ours after it.
inline constexpr const char* kUsersFile = "cudavision-users-text";
inline constexpr const char* kPaintersFile = "cudavision-painter";

Wrapped wrap(const Source& source, const Target& target);

}  // namespace cudavision::jit
