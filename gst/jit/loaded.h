// Compiled code that is ready to run.
#pragma once

#include <memory>

#include "core/executor.h"
#include "jit/wrap.h"
#include "readers/glib_handles.h"

namespace cudavision::jit {

class Loaded : NoCopy {
 public:
  virtual ~Loaded() = default;
  virtual void run(const Arguments& arguments, int frames, const Executor& executor) = 0;
};

std::unique_ptr<Loaded> load_on_cpu(const std::string& code, const RunShape& run);
// It needs no context, and runs in any whose GPU the code was compiled for.
std::unique_ptr<Loaded> load_on_gpu(std::string code, const RunShape& run);

}  // namespace cudavision::jit
