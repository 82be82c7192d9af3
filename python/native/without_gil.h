// Releases the GIL for a scope.
#pragma once

#include <Python.h>
#include <unistd.h>

#include "readers/glib_handles.h"

namespace cudavision {

// A Python that is exiting unwinds a daemon thread that asks for the GIL again, on which pybind11's
// gil_scoped_release aborts. This lets the thread sleep, as Python itself does from 3.14 on.
class WithoutGil : NoCopy {
 public:
  WithoutGil() = default;
  ~WithoutGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      while (true) {
        pause();
      }
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

}  // namespace cudavision
