// JPEG files from nvJPEG, which is opened on first use. Only the compressed bytes reach the host.
#pragma once

#include <string>

#include "common/optional_library.h"
#include "gpu/gpu.h"

namespace cudavision {

class GpuJpegEncoder : NoCopy {
 public:
  GpuJpegEncoder(GstCudaContext* context, int quality);

  [[nodiscard]] GstCudaContext* context() const { return gpu_.context(); }
  std::string encode(const MappedFrame& frame, const Appearance& appearance);

 private:
  // The arguments must have the very types that nvjpeg.h declares, with int for an enumeration.
  template <class... Arguments>
  void call(const char* function, Arguments... arguments) const;
  std::shared_ptr<void> own(void* object, const char* destroyer) const;

  OptionalLibrary library_;
  Gpu gpu_;
  std::shared_ptr<void> handle_;
  std::shared_ptr<void> params_;
  std::shared_ptr<void> state_;
  driver::Memory planes_;
  std::size_t planes_bytes_ = 0;
};

}  // namespace cudavision
