// The few CUDA driver calls that the elements make, as owning types that throw on any error. The
// driver is opened on first use, so the plugins load on a machine without one.
#pragma once

#include <cuda.h>
#include <gst/cuda/gstcuda.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "common/errors.h"
#include "common/handles.h"
#include "core/executor.h"
#include "core/image.h"

namespace cudavision::driver {

// This machine has no GPU that we can use. `backend=auto` then takes the CPU.
class NoGpu : public ResourceError {
 public:
  explicit NoGpu(const std::string& reason) : ResourceError(GST_RESOURCE_ERROR_NOT_FOUND, reason) {}
};

// At least 1, or it throws NoGpu. Nothing else here or in libgstcuda may be called before it.
int count_devices();

int device_of(GstCudaContext* context);
// Such as 90, for sm_90.
int generation_of(int device);

// Makes a context the thread's current one, and restores the earlier one afterwards.
class ContextScope : NoCopy {
 public:
  explicit ContextScope(CUcontext context);
  explicit ContextScope(GstCudaContext* context);
  ~ContextScope();
};

// Pops the contexts that `work` leaves current on this thread.
void restoring_context(const std::function<void()>& work);

// The context that runtimes work in. It is kept for the life of the process, as their caches are.
CUcontext primary_context(int device);
// The same, for a pipeline. It is never freed either, as libgstcuda would try to destroy it.
GstCudaContext* primary_context_for_pipelines(int device);

// Each of these keeps its context alive.
using Memory = std::shared_ptr<std::uint8_t>;
using Event = std::shared_ptr<CUevent_st>;
Memory allocate_on_device(GstCudaContext* context, std::size_t bytes);
Memory allocate_pinned(GstCudaContext* context, std::size_t bytes);
Event create_event(GstCudaContext* context);

// In the current context, which must be current again when they are freed.
Memory allocate_on_device(std::size_t bytes);
Memory allocate_pinned(std::size_t bytes);
Event create_event();

// These two need no driver. The memory is zeroed, and without a stream the copy is on the host.
Memory allocate_on_host(std::size_t bytes);
void copy(const void* from, void* to, std::size_t bytes, const Executor& executor);

// These need a current context. Copies go between any memory: host, device, another context's.
void copy(const void* from, void* to, std::size_t bytes, CUstream stream);
void copy(const Plane& from, const Plane& to, CUstream stream);  // of Image::stored()
void clear(void* device_memory, std::size_t bytes, CUstream stream);
void record(const Event& event, CUstream stream);
void order_after(const Event& event, CUstream stream);  // only the stream waits
void wait_for(const Event& event);
void wait_for(CUstream stream);

// A point in an element's work that any thread can wait for. Without an event, it has passed.
struct Mark {
  Event event;
  CUcontext context = nullptr;

  void wait() const;
};

// Neither synchronises with the default stream. The first is never destroyed.
CUstream create_lasting_stream();
using Stream = std::shared_ptr<CUstream_st>;
Stream create_stream();

// The host functions that end some work may free what it reads, and so cannot run at each launch.
enum class HostFunctions : std::uint8_t { kAtEachLaunch, kWhenDestroyed };

// Records what work() gives the stream. If that fails or throws, the stream is as it was.
using Graph = std::shared_ptr<CUgraphExec_st>;
Graph capture(CUstream stream, const std::function<void()>& work,
              HostFunctions host_functions = HostFunctions::kAtEachLaunch);
void launch(const Graph& graph, CUstream stream);

}  // namespace cudavision::driver
