// Frames in device memory, and the GPU time of an operation on them.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <random>
#include <stdexcept>
#include <vector>

#include "core/image.h"

namespace cudavision::bench {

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

class DeviceBytes {
 public:
  explicit DeviceBytes(std::size_t size)
      : memory_(own(cudaFree, [&](void** data) { return cudaMalloc(data, size); })), size_(size) {
    check(cudaMemset(memory_.get(), 0, size));
  }

  template <class T>
  explicit DeviceBytes(const std::vector<T>& values) : DeviceBytes(values.size() * sizeof(T)) {
    check(cudaMemcpy(memory_.get(), values.data(), size_, cudaMemcpyHostToDevice));
  }

  template <class T = std::uint8_t>
  [[nodiscard]] T* as() const {
    return static_cast<T*>(memory_.get());
  }

  template <class T = std::uint8_t>
  [[nodiscard]] std::vector<T> download() const {
    std::vector<T> values(size_ / sizeof(T));
    check(cudaDeviceSynchronize());
    check(cudaMemcpy(values.data(), memory_.get(), size_, cudaMemcpyDeviceToHost));
    return values;
  }

 private:
  Owned<void*> memory_;
  std::size_t size_;
};

using Operation = std::function<void(const Image& in, const Image& out)>;

// Pairs of noise frames and outputs, many times larger together than any GPU's L2 cache.
class FrameRing {
 public:
  FrameRing(const Image& shape, cudaStream_t stream) : shape_(shape), stream_(stream) {
    constexpr std::size_t kInputBytes = std::size_t{256} << 20;
    std::mt19937 random(1);
    std::vector<std::uint32_t> noise(shape.packed_bytes() / 4);
    while (inputs_.size() * shape.packed_bytes() < kInputBytes) {
      std::ranges::generate(noise, std::ref(random));
      inputs_.emplace_back(noise);
      outputs_.emplace_back(2 * shape.packed_bytes());  // NPP's Sobel writes 16 bits
    }
  }

  [[nodiscard]] const Image& shape() const { return shape_; }

  // Runs the operation once, on the first frame.
  [[nodiscard]] const DeviceBytes& result(const Operation& operation) const {
    check(cudaMemsetAsync(outputs_[0].as(), 0, 2 * shape_.packed_bytes(), stream_));
    run(operation, 0);
    return outputs_[0];
  }

  // For one frame: the median of 7 replays of a graph that goes once round the ring.
  [[nodiscard]] double microseconds(const Operation& operation) const {
    run(operation, 0);
    check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeRelaxed));
    for (std::size_t frame = 0; frame < inputs_.size(); ++frame) {
      run(operation, frame);
    }
    const auto graph =
        own(cudaGraphDestroy, [&](auto* made) { return cudaStreamEndCapture(stream_, made); });
    const auto replay = own(cudaGraphExecDestroy,
                            [&](auto* made) { return cudaGraphInstantiate(made, graph.get()); });
    const auto create_event = [](auto* made) { return cudaEventCreate(made); };
    const auto start = own(cudaEventDestroy, create_event);
    const auto stop = own(cudaEventDestroy, create_event);
    std::array<float, 7> milliseconds{};
    for (float& elapsed : milliseconds) {
      check(cudaGraphLaunch(replay.get(), stream_));  // hides the timed one's launch
      check(cudaEventRecord(start.get(), stream_));
      check(cudaGraphLaunch(replay.get(), stream_));
      check(cudaEventRecord(stop.get(), stream_));
      check(cudaEventSynchronize(stop.get()));
      check(cudaEventElapsedTime(&elapsed, start.get(), stop.get()));
    }
    std::ranges::sort(milliseconds);
    return 1e3 * milliseconds[milliseconds.size() / 2] / static_cast<double>(inputs_.size());
  }

 private:
  void run(const Operation& operation, std::size_t frame) const {
    operation(shape_.packed_at(inputs_[frame].as()), shape_.packed_at(outputs_[frame].as()));
  }

  Image shape_;
  cudaStream_t stream_;
  std::vector<DeviceBytes> inputs_;
  std::vector<DeviceBytes> outputs_;
};

}  // namespace cudavision::bench
