// Owning handles for the CUDA runtime, and memory that is on the host or on the GPU.
#pragma once

#include <cuda_runtime.h>

#include <cstring>
#include <memory>
#include <stdexcept>
#include <vector>

#include "core/executor.h"

namespace cudavision::bench {

using Bytes = std::vector<std::uint8_t>;

inline void check(cudaError_t result) {
  if (result != cudaSuccess) {
    throw std::runtime_error(cudaGetErrorString(result));
  }
}

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cudaError_t (*)(Handle)>;

// Takes the handle that create(&handle) makes.
template <class Handle, class Create>
Owned<Handle> own(cudaError_t (*destroy)(Handle), const Create& create) {
  Handle handle{};
  check(create(&handle));
  return {handle, destroy};
}

// Hands out the memory of an executor, and frees it all at its end.
class Arena {
 public:
  explicit Arena(Executor executor) : executor_(executor) {}

  [[nodiscard]] const Executor& executor() const { return executor_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  template <class T = std::uint8_t>
  T* zeros(std::size_t count) {
    const std::size_t bytes = count * sizeof(T);
    bytes_ += bytes;
    if (!executor_.stream) {
      return reinterpret_cast<T*>(on_host_.emplace_back(bytes).data());
    }
    on_gpu_.push_back(own(cudaFree, [&](void** data) { return cudaMalloc(data, bytes); }));
    check(cudaMemset(on_gpu_.back().get(), 0, bytes));
    return static_cast<T*>(on_gpu_.back().get());
  }

  template <class T>
  T* copy_of(const std::vector<T>& values) {
    T* data = zeros<T>(values.size());
    copy(values.data(), data, values.size() * sizeof(T));
    return data;
  }

  // After all work so far.
  void copy(const void* from, void* to, std::size_t bytes) const {
    if (executor_.stream) {
      check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
    } else {
      std::memcpy(to, from, bytes);
    }
  }

 private:
  Executor executor_;
  std::size_t bytes_ = 0;
  std::vector<Bytes> on_host_;
  std::vector<Owned<void*>> on_gpu_;
};

// The yardstick: a plain kernel that shares no code with ours. `bytes` is a multiple of 16.
void copy_with_kernel(const void* from, void* to, std::size_t bytes, CudaStream stream);

}  // namespace cudavision::bench
