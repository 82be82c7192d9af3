// A buffer's pixels as an Image, for as long as the object lives.
#pragma once

#include <gst/cuda/gstcuda.h>

#include "gpu/caps.h"

namespace cudavision {

class MappedFrame : NoCopy {
 public:
  // Under CUDA caps, CUDA memory is mapped where it lies. All else is mapped on the host. Throws
  // if the buffer does not hold the frame that `shape` describes.
  MappedFrame(GstBuffer* buffer, const VideoShape& shape, GstMapFlags access);
  ~MappedFrame();

  [[nodiscard]] const Image& image() const { return image_; }
  [[nodiscard]] GstBuffer* buffer() const { return frame_.buffer; }
  // Null if the image is on the host.
  [[nodiscard]] GstCudaMemory* cuda_memory() const { return cuda_memory_; }

 private:
  GstCudaMemory* cuda_memory_;
  GstVideoFrame frame_{};
  Image image_;
};

// Whether an element that ignores GstVideoMeta would still find the pixels.
bool has_default_layout(GstBuffer* buffer, const VideoShape& shape);

}  // namespace cudavision
