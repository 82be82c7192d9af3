// An open file.
#pragma once

#include <unistd.h>

#include "readers/glib_handles.h"

namespace cudavision::jit {

struct Descriptor : NoCopy {
  explicit Descriptor(int opened) : number(opened) {}
  ~Descriptor() {
    if (number >= 0) {
      close(number);
    }
  }

  int number;  // negative if it did not open
};

}  // namespace cudavision::jit
