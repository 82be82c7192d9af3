// Copies of a frame and their outputs, and the time that an operation takes on one.
#pragma once

#include <functional>

#include "arena.h"
#include "core/image.h"

namespace cudavision::bench {

// A batch's further frames follow `in`. An output that is not a frame starts at out's first plane.
using Operation = std::function<void(const Image& in, const Image& out)>;

// On a GPU, they are many times larger together than its L2 cache.
class FrameRing {
 public:
  FrameRing(const Image& shape, const Bytes& frame, int batch, Executor executor);

  [[nodiscard]] std::size_t input_bytes() const { return input_bytes_; }

  // The start of the output of one run.
  [[nodiscard]] Bytes result(const Operation& operation, std::size_t bytes) const;

  // The median of several rounds.
  [[nodiscard]] double microseconds(const Operation& operation) const;
  // The same on a GPU, but an operation that takes milliseconds gets only a few calls.
  [[nodiscard]] double microseconds_of_peer(const Operation& operation) const;

 private:
  void run_round(const Operation& operation) const;
  [[nodiscard]] std::vector<double> seconds_on_gpu(const Operation& operation,
                                                   CudaStream stream) const;

  Arena arena_;
  std::size_t input_bytes_;
  std::vector<std::pair<Image, Image>> slots_;
};

}  // namespace cudavision::bench
