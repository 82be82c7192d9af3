// Which pixel stands in for one outside the image.
#pragma once

#include <cstdint>

#include "core/portable.h"

namespace cudavision {

enum class Border : std::uint8_t {
  kReplicate,   // aaa|abcd|ddd
  kReflect101,  // dcb|abcd|cba
};

CUDAVISION_PORTABLE int inside(int index, int size, Border border) {
  if (border == Border::kReplicate || size == 1) {
    return clamped(index, 0, size - 1);
  }
  // A kernel wider than the image is reflected more than once.
  while (index < 0 || index >= size) {
    index = index < 0 ? -index : 2 * (size - 1) - index;
  }
  return index;
}

}  // namespace cudavision
