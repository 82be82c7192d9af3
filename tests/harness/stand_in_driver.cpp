// A libcuda.so.1 for machines without a GPU, so that negotiation, pools, staging and
// synchronisation are tested there too. Preloaded, it also replaces our kernels with their CPU
// forms. Work waits in its stream until something synchronises with it, and freed memory is
// overwritten, so a missing wait or an early release gives a wrong picture.
#include <cuda.h>

#include <atomic>
#include <bit>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

#include "stand_in.h"

namespace {

struct Queue {
  std::deque<std::function<void()>> waiting;
  std::size_t finished = 0;

  [[nodiscard]] std::size_t submitted() const { return finished + waiting.size(); }
  void run_until(std::size_t count) {
    for (; finished < count; ++finished, waiting.pop_front()) {
      waiting.front()();
    }
  }
};

struct Mark {
  std::shared_ptr<Queue> queue;
  std::size_t position = 0;
};

struct Device {
  std::mutex mutex;
  std::map<CUstream, std::shared_ptr<Queue>> queues{{nullptr, std::make_shared<Queue>()}};
  std::map<CUevent, Mark> events;
  std::map<void*, std::vector<std::uint8_t>> allocations;
  std::size_t allocated_bytes = 0;
  std::uintptr_t handles = 1;
  std::string failing;
};

Device& device() {
  static Device& the_device = *new Device;
  return the_device;
}

thread_local int pushed_contexts = 0;

// All GPUs share the one Device. A context's handle tells whose it is.
constexpr std::uintptr_t kMostGpus = 8;
std::atomic<int> gpu_count = 1;
std::atomic<unsigned> used_gpus = 0;  // a bit for each

// Runs `body` as the call `name`, which needs a context and which a test can make fail.
template <class Body>
CUresult call(const char* name, const Body& body) {
  const std::scoped_lock lock(device().mutex);
  if (pushed_contexts == 0) {
    return CUDA_ERROR_INVALID_CONTEXT;
  }
  if (device().failing == name) {
    return device().failing == "allocate" ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_LAUNCH_FAILED;
  }
  body(device());
  return CUDA_SUCCESS;
}

CUresult enqueue(const char* name, CUstream stream, std::function<void()> work) {
  return call(name,
              [&](Device& gpu) { gpu.queues.at(stream)->waiting.push_back(std::move(work)); });
}

template <class Handle>
Handle new_handle() {
  return std::bit_cast<Handle>(++device().handles);
}

template <class T>
CUresult answer(T* where, T value) {
  *where = value;
  return CUDA_SUCCESS;
}

CUresult answer_with_context(CUcontext* context, int gpu, std::uintptr_t handle) {
  if (gpu >= gpu_count) {
    return CUDA_ERROR_INVALID_DEVICE;
  }
  used_gpus |= 1U << gpu;
  return answer(context, std::bit_cast<CUcontext>(handle * kMostGpus + gpu));
}

}  // namespace

// The driver's names and versions are given as symbols, as cuda.h's differ between releases.
#define DRIVER(name, ...)                           \
  CUresult stand_in_##name(__VA_ARGS__) asm(#name); \
  CUresult stand_in_##name(__VA_ARGS__)
// NOLINTBEGIN(readability-identifier-naming,readability-named-parameter,misc-use-internal-linkage)

DRIVER(cuInit, unsigned) {
  // It is its own NVRTC, unless a test has chosen another.
  setenv("CUDAVISION_NVRTC", "libcuda.so.1", 0);  // NOLINT(concurrency-mt-unsafe)
  return CUDA_SUCCESS;
}
DRIVER(cuDriverGetVersion, int* version) { return answer(version, CUDA_VERSION); }
DRIVER(cuDeviceGetCount, int* count) { return answer(count, gpu_count.load()); }
DRIVER(cuDeviceGet, int* found, int index) { return answer(found, index); }
DRIVER(cuDeviceGetName, char* name, int, int) { return answer(name, '\0'); }
DRIVER(cuDeviceCanAccessPeer, int* can, int, int) { return answer(can, 0); }
DRIVER(cuDeviceGetAttribute, int* value, int attribute, int) {
  return answer(value, attribute == CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT ? 512 : 0);
}
DRIVER(cuGetErrorName, CUresult, const char** name) { return answer(name, "CUDA_ERROR_STAND_IN"); }
DRIVER(cuGetErrorString, CUresult, const char** text) { return answer(text, "a planted failure"); }

DRIVER(cuCtxCreate_v2, CUcontext* context, unsigned, int gpu) {
  ++pushed_contexts;
  std::uintptr_t handle = 0;
  const CUresult result = call("context", [&](Device&) { handle = new_handle<std::uintptr_t>(); });
  return result == CUDA_SUCCESS ? answer_with_context(context, gpu, handle) : result;
}
DRIVER(cuDevicePrimaryCtxRetain, CUcontext* context, int gpu) {
  return answer_with_context(context, gpu, 1);
}
DRIVER(cuCtxDestroy_v2, CUcontext) { return CUDA_SUCCESS; }
DRIVER(cuCtxGetCurrent, CUcontext* context) {
  return answer(context, std::bit_cast<CUcontext>(std::intptr_t{pushed_contexts}));
}
DRIVER(cuCtxPushCurrent_v2, CUcontext context) {
  used_gpus |= 1U << std::bit_cast<std::uintptr_t>(context) % kMostGpus;
  return answer(&pushed_contexts, pushed_contexts + 1);
}
DRIVER(cuCtxPopCurrent_v2, CUcontext*) { return answer(&pushed_contexts, pushed_contexts - 1); }

DRIVER(cuMemAlloc_v2, void** memory, std::size_t bytes) {
  return call("allocate", [&](Device& gpu) {
    std::vector<std::uint8_t> block(bytes, 0xCD);
    *memory = block.data();
    gpu.allocations[*memory] = std::move(block);
    gpu.allocated_bytes += bytes;
  });
}
DRIVER(cuMemAllocPitch_v2, void** memory, std::size_t* pitch, std::size_t width, std::size_t height,
       unsigned) {
  *pitch = (width + 511) / 512 * 512;
  return stand_in_cuMemAlloc_v2(memory, *pitch * height);
}
DRIVER(cuMemAllocHost_v2, void** memory, std::size_t bytes) {
  return stand_in_cuMemAlloc_v2(memory, bytes);
}
DRIVER(cuMemFree_v2, void* memory) {
  return call("free", [&](Device& gpu) {
    const std::size_t bytes = gpu.allocations.at(memory).size();
    explicit_bzero(memory, bytes);
    gpu.allocated_bytes -= bytes;
    gpu.allocations.erase(memory);
  });
}
DRIVER(cuMemFreeHost, void* memory) { return stand_in_cuMemFree_v2(memory); }
DRIVER(cuMemGetInfo_v2, std::size_t* free, std::size_t* total) {
  *total = std::size_t{1} << 40;
  return call("info", [&](Device& gpu) { *free = *total - gpu.allocated_bytes; });
}

DRIVER(cuMemcpyAsync, void* to, const void* from, std::size_t bytes, CUstream stream) {
  return enqueue("copy", stream, [=] {
    std::copy_n(static_cast<const char*>(from), bytes, static_cast<char*>(to));
  });
}
DRIVER(cuMemcpy2DAsync_v2, const CUDA_MEMCPY2D* rows, CUstream stream) {
  return enqueue("copy", stream, [copy = *rows] {
    const auto* from = copy.srcMemoryType == CU_MEMORYTYPE_HOST
                           ? static_cast<const char*>(copy.srcHost)
                           : std::bit_cast<const char*>(copy.srcDevice);
    auto* to = copy.dstMemoryType == CU_MEMORYTYPE_HOST ? static_cast<char*>(copy.dstHost)
                                                        : std::bit_cast<char*>(copy.dstDevice);
    for (std::size_t y = 0; y < copy.Height; ++y) {
      std::memcpy(to + y * copy.dstPitch, from + y * copy.srcPitch, copy.WidthInBytes);
    }
  });
}
DRIVER(cuMemsetD8Async, void* memory, unsigned char value, std::size_t bytes, CUstream stream) {
  return enqueue("copy", stream, [=] { std::memset(memory, value, bytes); });
}

DRIVER(cuStreamCreate, CUstream* stream, unsigned) {
  return call("stream", [&](Device& gpu) {
    gpu.queues[*stream = new_handle<CUstream>()] = std::make_shared<Queue>();
  });
}
DRIVER(cuStreamDestroy_v2, CUstream stream) {
  return call("destroy", [&](Device& gpu) { gpu.queues.erase(stream); });
}
DRIVER(cuStreamSynchronize, CUstream stream) {
  return call("wait", [&](Device& gpu) {
    gpu.queues.at(stream)->run_until(gpu.queues.at(stream)->submitted());
  });
}
DRIVER(cuEventCreate, CUevent* event, unsigned) {
  return call("event", [&](Device& gpu) { gpu.events[*event = new_handle<CUevent>()] = {}; });
}
DRIVER(cuEventDestroy_v2, CUevent event) {
  return call("destroy", [&](Device& gpu) { gpu.events.erase(event); });
}
DRIVER(cuEventRecord, CUevent event, CUstream stream) {
  return call("record", [&](Device& gpu) {
    gpu.events.at(event) = {gpu.queues.at(stream), gpu.queues.at(stream)->submitted()};
  });
}
DRIVER(cuEventSynchronize, CUevent event) {
  return call("wait", [&](Device& gpu) {
    if (const Mark& mark = gpu.events.at(event); mark.queue) {
      mark.queue->run_until(mark.position);
    }
  });
}

// meson.build gives this the names of all else that libgstcuda insists on finding.
DRIVER(cuGetExportTable, void) { return CUDA_ERROR_NOT_SUPPORTED; }

// NOLINTEND(readability-identifier-naming,readability-named-parameter,misc-use-internal-linkage)

// From now on the calls of this name fail. Tests reach it through ctypes.
extern "C" void stand_in_fail(const char* name) {
  const std::scoped_lock lock(device().mutex);
  device().failing = name;
}

extern "C" void stand_in_set_gpu_count(int count) { gpu_count = count; }

// A bit for each GPU on which a context was made or used since the last call.
extern "C" unsigned stand_in_take_used_gpus() { return used_gpus.exchange(0); }

void stand_in::launch(CUstream stream, std::function<void()> work) {
  if (enqueue("launch", stream, std::move(work)) != CUDA_SUCCESS) {
    throw std::runtime_error("CUDA failed to launch a kernel on the stand-in.");
  }
}
