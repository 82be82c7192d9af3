// at::cuda::CUDAGraph is not used, as a capture that fails can leave it and the allocator broken.
#include "infer/runtimes/torch/gpu_session.h"

#include <ATen/Context.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>

#include <atomic>
#include <map>
#include <mutex>

namespace cudavision {
namespace {

namespace allocator = c10::cuda::CUDACachingAllocator;

// The allocator cannot free memory while any thread captures.
std::mutex& capture_mutex() {
  static std::mutex mutex;
  return mutex;
}

// Streams are used again, since libtorch keeps workspaces for every stream that it has seen.
class BorrowedStream : NoCopy {
 public:
  explicit BorrowedStream(int device) : device_(device) {
    const std::scoped_lock lock(spares().mutex);
    auto node = spares().streams.extract(device);
    handle_ = node ? node.mapped() : driver::create_lasting_stream();
  }
  ~BorrowedStream() {
    const std::scoped_lock lock(spares().mutex);
    spares().streams.emplace(device_, handle_);
  }

  [[nodiscard]] CUstream handle() const { return handle_; }

 private:
  struct Spares {
    std::mutex mutex;
    std::multimap<int, CUstream> streams;
  };
  static Spares& spares() {
    static Spares& all = *new Spares;
    return all;
  }

  int device_;
  CUstream handle_;
};

// Far from the ids that libtorch gives out, which count from 1.
c10::MempoolId_t new_pool_id() {
  static std::atomic<c10::CaptureId_t> next = c10::CaptureId_t{1} << 48U;
  return {0, next++};
}

class TorchGpuSession : public GpuSession {
 public:
  TorchGpuSession(c10::DeviceIndex device, GstDebugCategory* log)
      : log_(log),
        device_(device),
        stream_(device),
        on_stream_(c10::cuda::getStreamFromExternal(stream_.handle(), device)) {}

  ~TorchGpuSession() override {
    const std::scoped_lock lock(capture_mutex());
    try {
      for (; pool_uses_ > 0; --pool_uses_) {
        allocator::releasePool(device_, pool_);
      }
      allocator::emptyCache();
    } catch (const std::exception& error) {
      GST_WARNING("The model's GPU memory was not freed: %s", error.what());
    }
  }

  [[nodiscard]] CUstream stream() const override { return stream_.handle(); }

  driver::Graph capture(const std::function<void()>& work) override {
    const std::scoped_lock lock(capture_mutex());
    allocator::beginAllocateToPool(device_, pool_,
                                   [own = stream()](CUstream other) { return other == own; });
    ++pool_uses_;
    driver::Graph graph;
    try {
      graph = driver::capture(stream(), work);
    } catch (const std::exception& error) {
      GST_CAT_INFO(log_, "The model runs without CUDA graphs: %s", error.what());
      cudaGetLastError();  // or libtorch would report it after its next kernel
    }
    allocator::endAllocateToPool(device_, pool_);
    return graph;
  }

 private:
  GstDebugCategory* log_;
  c10::DeviceIndex device_;
  BorrowedStream stream_;
  c10::cuda::CUDAStreamGuard on_stream_;
  c10::MempoolId_t pool_ = new_pool_id();
  int pool_uses_ = 0;
};

}  // namespace

std::unique_ptr<GpuSession> open_gpu_session(int device, GstDebugCategory* log) {
  if (!at::hasCUDA()) {
    return nullptr;
  }
  at::globalContext().lazyInitDevice(at::kCUDA);
  return std::make_unique<TorchGpuSession>(static_cast<c10::DeviceIndex>(device), log);
}

}  // namespace cudavision
