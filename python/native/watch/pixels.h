// A frame's pixels, which stay good however long Python keeps them, and hold up no decoder.
#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "gpu/driver.h"
#include "gpu/mapped_frame.h"

namespace cudavision {

class Pixels : NoCopy {
 public:
  // Keeps the buffer, or a copy on the same device if its owner has only a few. Either way, frames
  // on a GPU are in its primary context, where PyTorch works.
  Pixels(GstBuffer* buffer, const VideoShape& shape);
  // Waits for the kernels that read them.
  ~Pixels();

  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] std::optional<int> cuda_device() const;

  // As in RgbPlan. On a GPU, `out` is there too, and the work is only queued on the stream.
  void write_rgb(const Box& area, std::uint8_t* out, CUstream stream);

 private:
  void copy(const MappedFrame& frame);

  VideoShape shape_;  // its image is the copy, if there is one
  std::size_t bytes_;
  GstCudaContext* context_ = nullptr;  // null on the host
  MiniRef<GstBuffer> buffer_;
  driver::Memory copy_;
  std::mutex mutex_;
  std::vector<driver::Event> readings_;
};

}  // namespace cudavision
