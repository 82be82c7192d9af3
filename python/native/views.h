// From PyTorch's tensors to the kernels' views. What does not fit is an exception, never a guess.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/DeviceGuard.h>

#include "core/executor.h"
#include "tensor/view.h"

namespace cudavision {

// A picture or a batch of them, as [C,H,W] or [N,C,H,W].
inline void check_image(const at::Tensor& image) {
  const at::ScalarType type = image.scalar_type();
  TORCH_CHECK_TYPE(type == at::kByte || type == at::kHalf || type == at::kFloat,
                   "Expected an image of uint8, float16 or float32, but got ",
                   c10::getDtypeNames(type).first, ". Convert it, as with image.float().");
  const auto is_channels = [](std::int64_t size) { return size == 1 || size == 3 || size == 4; };
  const bool has_rank = image.dim() == 3 || image.dim() == 4;
  TORCH_CHECK_VALUE(has_rank && is_channels(image.size(-3)),
                    "Expected an image of [C,H,W] or [N,C,H,W] with 1, 3 or 4 channels, but got ",
                    image.sizes(),
                    has_rank && is_channels(image.size(-1))
                        ? ". If its channels come last, pass image.movedim(-1, -3)."
                    : image.dim() == 2 ? ". For a grey picture, pass image[None]."
                                       : ".");
  for (const std::int64_t side : {image.size(-2), image.size(-1)}) {
    TORCH_CHECK_VALUE(side >= 1 && side <= kMaxDimension,
                      "Expected a height and a width from 1 to ", kMaxDimension, ", but got ",
                      image.sizes(), ".");
  }
  TORCH_CHECK_VALUE(image.dim() == 3 || image.size(0) <= INT32_MAX,
                    "Expected fewer than 2^31 pictures, but got ", image.sizes(), ".");
}

inline void check_same_device(const at::Tensor& image, const at::Tensor& other, const char* name) {
  TORCH_CHECK_VALUE(image.device() == other.device(), "Expected ", name, " on the image's device, ",
                    image.device(), ", but it is on ", other.device(), ".");
}

inline bool is_interleaved(const at::Tensor& image) {
  return image.size(-3) > 1 && image.stride(-3) == 1 && image.stride(-1) == image.size(-3);
}

// The tensor itself, unless a picture's own rows or pixels are over 2 GiB apart.
inline at::Tensor within_reach(const at::Tensor& image) {
  const std::int64_t most = INT32_MAX / image.element_size();
  const bool is_near = image.stride(-2) <= most && image.stride(-1) <= most / (image.size(-1) + 64);
  return is_near ? image : image.clone(at::MemoryFormat::Contiguous);
}

inline tensor::View view_of(const at::Tensor& image) {
  const auto bytes = [&](int axis) { return image.stride(axis) * image.element_size(); };
  const bool is_batch = image.dim() == 4;
  // A view serves for reading and for writing.
  return {static_cast<std::uint8_t*>(const_cast<void*>(image.const_data_ptr())),
          image.element_size() == 1   ? SampleKind::kLevels
          : image.element_size() == 2 ? SampleKind::kHalf
                                      : SampleKind::kFloat,
          static_cast<int>(is_batch ? image.size(0) : 1),
          static_cast<int>(image.size(-3)),
          static_cast<int>(image.size(-2)),
          static_cast<int>(image.size(-1)),
          is_batch ? bytes(0) : 0,
          bytes(-3),
          static_cast<int>(bytes(-2)),
          static_cast<int>(bytes(-1))};
}

// Weak, so that one build serves a libtorch with CUDA and one without.
extern "C" [[gnu::weak]] std::int32_t aoti_torch_get_current_cuda_stream(std::int32_t device,
                                                                         void** stream);

// While it lives, the tensor's device is the current one.
class OnDeviceOf {
 public:
  explicit OnDeviceOf(const at::Tensor& tensor) : guard_(tensor.device()) {
    if (tensor.is_cuda()) {
      void* stream = nullptr;
      TORCH_CHECK(aoti_torch_get_current_cuda_stream != nullptr &&
                      aoti_torch_get_current_cuda_stream(tensor.get_device(), &stream) == 0,
                  "PyTorch's current CUDA stream cannot be found.");
      executor.stream = static_cast<CudaStream>(stream);
    }
  }

  Executor executor;

 private:
  c10::DeviceGuard guard_;
};

}  // namespace cudavision
