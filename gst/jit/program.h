// A user's kernel, compiled for one format and one device.
#pragma once

#include "jit/loaded.h"

namespace cudavision::jit {

struct Compiled {
  std::string code;
  RunShape run;
  bool was_cached = false;
};

// From the cache, or else into it. It needs no GPU. A mistake in the kernel is a
// std::invalid_argument with the user's file and line.
Compiled compile(const Source& source, const Target& target);

// On a GPU, it must outlive the work that it has been given.
class Program {
 public:
  Program(Source source, const Target& target);

  [[nodiscard]] const Source& source() const { return source_; }
  [[nodiscard]] const Target& target() const { return target_; }
  [[nodiscard]] bool was_cached() const { return was_cached_; }

  // The images have the target's format, with no gaps in a row. They may be stacks of frames, of at
  // most Stack::kMostPlanes. Any thread may call it.
  void run(const Image& in, const Image& out, const NamedValues& params, double seconds,
           const Executor& executor) const;

 private:
  Source source_;
  Target target_;
  RunShape run_;
  bool was_cached_ = false;
  std::unique_ptr<Loaded> loaded_;
};

}  // namespace cudavision::jit
