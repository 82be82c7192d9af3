// An element's use of a GPU: its stream, the staging of frames that are elsewhere, and the input
// that a kernel may still be reading.
#pragma once

#include "gpu/driver.h"
#include "gpu/mapped_frame.h"
#include "gpu/spares.h"

namespace cudavision {

class Gpu : NoCopy {
 public:
  // One that a kernel may be reading, and the one that has just arrived.
  static constexpr unsigned kInputsHeld = 2;

  // Throws driver::NoGpu if the context cannot run our kernels.
  explicit Gpu(ObjectRef<GstCudaContext> context);
  ~Gpu();

  [[nodiscard]] GstCudaContext* context() const { return context_.get(); }
  [[nodiscard]] GstCudaStream* stream() const { return stream_.get(); }
  [[nodiscard]] CUstream stream_handle() const { return gst_cuda_stream_get_handle(stream()); }
  [[nodiscard]] const std::shared_ptr<Spares>& spares() const { return spares_; }

  // Memory that is released after this Gpu has gone, and so has finished, becomes a spare.
  [[nodiscard]] driver::Memory allocate(Spares::Place place, std::size_t bytes) const;

  // Elements that share a stream are ordered by it, and need not wait for each other.
  void adopt_stream(MiniRef<GstCudaStream> stream);

  // Waits for all our work and lets go of the input. Errors of earlier kernels surface here.
  void drain();
  // Waits only if it holds an input, and only for the work that reads it.
  void release_input();

  // A frame's steps, with the context current: read() and write() give device images for the
  // kernels, and finish() follows those.
  Image read(const MappedFrame& in);
  Image write(const MappedFrame& out);
  // With `has_sent`, it waits for the frame before, whose pinned memory is then free.
  void finish(const MappedFrame& in, const MappedFrame& out, bool has_sent);
  // Instead, where the caller keeps the input until the kernels have read it.
  void finish_reading(const MappedFrame& in);

 private:
  // Allocated on first use and when the frame size changes.
  struct Staging {
    driver::Memory device;
    driver::Memory pinned;
    std::size_t bytes = 0;
  };

  void reserve(Staging& staging, const Image& image);
  void wait_for_previous_frame();

  ObjectRef<GstCudaContext> context_;
  std::shared_ptr<Spares> spares_;
  MiniRef<GstCudaStream> stream_;
  Staging input_;
  Staging output_;
  driver::Event previous_done_;
  driver::Event current_done_;
  MiniRef<GstBuffer> previous_input_;
  std::shared_ptr<void> life_ = std::make_shared<bool>();  // last, so that it goes first
};

}  // namespace cudavision
