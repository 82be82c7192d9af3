#include "gpu/driver.h"

#include <dlfcn.h>

#include <bit>
#include <cstring>
#include <format>
#include <map>
#include <mutex>
#include <vector>

#include "common/handles.h"

// cuda.h defines each name as that of its current version, which G_STRINGIFY then spells out.
#define DRIVER_FUNCTION(name) find_function<decltype(&(name)), __LINE__>(G_STRINGIFY(name))
#define CHECKED(name, ...) check(DRIVER_FUNCTION(name)(__VA_ARGS__), #name)

namespace cudavision::driver {
namespace {

void* library() {
  static void* const handle = dlopen("libcuda.so.1", RTLD_NOW);
  return handle;
}

// kUse gives each place of use its own cached address, as two functions can have one type.
template <class Function, int kUse>
Function find_function(const char* name) {
  static const auto function = reinterpret_cast<Function>(dlsym(library(), name));
  if (function == nullptr) {
    throw NoGpu(std::format("The NVIDIA driver lacks {}. Install driver 580 or newer.", name));
  }
  return function;
}

std::string describe(CUresult result) {
  const char* name = nullptr;
  const char* text = nullptr;
  DRIVER_FUNCTION(cuGetErrorName)(result, &name);
  DRIVER_FUNCTION(cuGetErrorString)(result, &text);
  return name != nullptr && text != nullptr ? std::format("{} ({})", text, name)
                                            : std::format("error {}", static_cast<int>(result));
}

void check(CUresult result, const char* call) {
  if (result != CUDA_SUCCESS) {
    throw std::runtime_error(std::format(
        "CUDA failed in {}: {}.{}", call, describe(result),
        result == CUDA_ERROR_OUT_OF_MEMORY ? " Use smaller frames or fewer streams." : ""));
  }
}

CUdeviceptr address(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

// An error in `release` has nowhere to go, and only repeats one that broke the context before.
template <class T, class Release>
std::shared_ptr<T> owned_in(GstCudaContext* context, T* handle, Release release) {
  return {handle, [owner = std::shared_ptr(share_object(context)), release](T* released) {
            if (gst_cuda_context_push(owner.get())) {
              release(released);
              gst_cuda_context_pop(nullptr);
            }
          }};
}

std::vector<CUDA_HOST_NODE_PARAMS> take_out_host_functions(CUgraph graph) {
  std::size_t count = 0;
  CHECKED(cuGraphGetNodes, graph, nullptr, &count);
  std::vector<CUgraphNode> nodes(count);
  if (count > 0) {
    CHECKED(cuGraphGetNodes, graph, nodes.data(), &count);
  }
  std::vector<CUDA_HOST_NODE_PARAMS> functions;
  for (CUgraphNode node : nodes) {
    CUgraphNodeType type{};
    CHECKED(cuGraphNodeGetType, node, &type);
    if (type == CU_GRAPH_NODE_TYPE_HOST) {
      CHECKED(cuGraphHostNodeGetParams, node, &functions.emplace_back());
      CHECKED(cuGraphDestroyNode, node);
    }
  }
  return functions;
}

}  // namespace

int count_devices() {
  // Without a driver, libgstcuda's other functions abort the process.
  if (!gst_cuda_load_library() || library() == nullptr) {
    throw NoGpu("No NVIDIA driver is installed (libcuda.so.1 does not load).");
  }
  if (const CUresult result = DRIVER_FUNCTION(cuInit)(0); result != CUDA_SUCCESS) {
    throw NoGpu(std::format("The NVIDIA driver does not start: {}.", describe(result)));
  }
  int count = 0;
  CHECKED(cuDeviceGetCount, &count);
  if (count == 0) {
    throw NoGpu("The NVIDIA driver finds no GPU.");
  }
  return count;
}

int device_of(GstCudaContext* context) {
  guint device = 0;
  g_object_get(context, "cuda-device-id", &device, nullptr);
  return static_cast<int>(device);
}

int generation_of(int device) {
  int major = 0;
  int minor = 0;
  CHECKED(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  CHECKED(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  return 10 * major + minor;
}

ContextScope::ContextScope(CUcontext context) { CHECKED(cuCtxPushCurrent, context); }

ContextScope::ContextScope(GstCudaContext* context)
    : ContextScope(static_cast<CUcontext>(gst_cuda_context_get_handle(context))) {}

ContextScope::~ContextScope() { gst_cuda_context_pop(nullptr); }

void restoring_context(const std::function<void()>& work) {
  const auto current = [] {
    CUcontext context = nullptr;
    DRIVER_FUNCTION(cuCtxGetCurrent)(&context);
    return context;
  };
  CUcontext before = current();
  work();
  while (current() != before && current() != nullptr && gst_cuda_context_pop(nullptr)) {
  }
}

CUcontext primary_context(int device) {
  static std::mutex mutex;
  static std::map<int, CUcontext> retained;
  const std::scoped_lock lock(mutex);
  CUcontext& context = retained[device];
  if (context == nullptr) {
    CHECKED(cuDevicePrimaryCtxRetain, &context, device);
  }
  return context;
}

GstCudaContext* primary_context_for_pipelines(int device) {
  static std::mutex mutex;
  static std::map<int, GstCudaContext*> wrapped;
  const std::scoped_lock lock(mutex);
  GstCudaContext*& context = wrapped[device];
  if (context == nullptr) {
    context = gst_cuda_context_new_wrapped(primary_context(device), device);
    if (context == nullptr) {
      throw std::runtime_error("GStreamer cannot use the GPU's primary context.");
    }
    GST_OBJECT_FLAG_SET(context, GST_OBJECT_FLAG_MAY_BE_LEAKED);
  }
  return context;
}

Memory allocate_on_device(GstCudaContext* context, std::size_t bytes) {
  const ContextScope scope(context);
  CUdeviceptr memory = 0;
  CHECKED(cuMemAlloc, &memory, bytes);
  return owned_in(context, std::bit_cast<std::uint8_t*>(memory),
                  [free = DRIVER_FUNCTION(cuMemFree)](void* data) { free(address(data)); });
}

Memory allocate_pinned(GstCudaContext* context, std::size_t bytes) {
  const ContextScope scope(context);
  void* memory = nullptr;
  CHECKED(cuMemAllocHost, &memory, bytes);
  return owned_in(context, static_cast<std::uint8_t*>(memory), DRIVER_FUNCTION(cuMemFreeHost));
}

Memory allocate_on_device(std::size_t bytes) {
  CUdeviceptr memory = 0;
  CHECKED(cuMemAlloc, &memory, bytes);
  return {std::bit_cast<std::uint8_t*>(memory),
          [free = DRIVER_FUNCTION(cuMemFree)](void* data) { free(address(data)); }};
}

Memory allocate_pinned(std::size_t bytes) {
  void* memory = nullptr;
  CHECKED(cuMemAllocHost, &memory, bytes);
  return {static_cast<std::uint8_t*>(memory), DRIVER_FUNCTION(cuMemFreeHost)};
}

Event create_event() {
  CUevent event = nullptr;
  CHECKED(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
  return {event, DRIVER_FUNCTION(cuEventDestroy)};
}

Memory allocate_on_host(std::size_t bytes) {
  return {static_cast<std::uint8_t*>(g_malloc0(bytes)), g_free};
}

Event create_event(GstCudaContext* context) {
  const ContextScope scope(context);
  CUevent event = nullptr;
  CHECKED(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
  return owned_in(context, event, DRIVER_FUNCTION(cuEventDestroy));
}

void copy(const void* from, void* to, std::size_t bytes, CUstream stream) {
  CHECKED(cuMemcpyAsync, address(to), address(from), bytes, stream);
}

void copy(const void* from, void* to, std::size_t bytes, const Executor& executor) {
  executor.stream ? copy(from, to, bytes, *executor.stream)
                  : static_cast<void>(std::memcpy(to, from, bytes));
}

void copy(const Plane& from, const Plane& to, CUstream stream) {
  const CUDA_MEMCPY2D rows{.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .srcDevice = address(from.data),
                           .srcPitch = static_cast<std::size_t>(from.pitch),
                           .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .dstDevice = address(to.data),
                           .dstPitch = static_cast<std::size_t>(to.pitch),
                           .WidthInBytes = static_cast<std::size_t>(from.width),
                           .Height = static_cast<std::size_t>(from.height)};
  CHECKED(cuMemcpy2DAsync, &rows, stream);
}

void clear(void* device_memory, std::size_t bytes, CUstream stream) {
  CHECKED(cuMemsetD8Async, address(device_memory), 0, bytes, stream);
}

void record(const Event& event, CUstream stream) { CHECKED(cuEventRecord, event.get(), stream); }

void order_after(const Event& event, CUstream stream) {
  CHECKED(cuStreamWaitEvent, stream, event.get(), CU_EVENT_WAIT_DEFAULT);
}

void wait_for(const Event& event) { CHECKED(cuEventSynchronize, event.get()); }

void wait_for(CUstream stream) { CHECKED(cuStreamSynchronize, stream); }

void Mark::wait() const {
  if (event) {
    const ContextScope scope(context);
    wait_for(event);
  }
}

CUstream create_lasting_stream() {
  CUstream stream = nullptr;
  CHECKED(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  return stream;
}

Stream create_stream() { return {create_lasting_stream(), DRIVER_FUNCTION(cuStreamDestroy)}; }

Graph capture(CUstream stream, const std::function<void()>& work, HostFunctions host_functions) {
  // Other threads go on allocating and waiting meanwhile.
  CHECKED(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  std::exception_ptr error;
  try {
    work();
  } catch (const std::exception&) {
    error = std::current_exception();
  }
  CUgraph recorded = nullptr;
  const CUresult ended = DRIVER_FUNCTION(cuStreamEndCapture)(stream, &recorded);
  const std::unique_ptr<CUgraph_st, decltype(&cuGraphDestroy)> owned(
      recorded, DRIVER_FUNCTION(cuGraphDestroy));
  if (error) {
    std::rethrow_exception(error);
  }
  check(ended, "cuStreamEndCapture");
  const auto put_off = host_functions == HostFunctions::kWhenDestroyed
                           ? take_out_host_functions(recorded)
                           : std::vector<CUDA_HOST_NODE_PARAMS>{};
  CUgraphExec graph = nullptr;
  CHECKED(cuGraphInstantiateWithFlags, &graph, recorded, 0);
  return {graph, [put_off, destroy = DRIVER_FUNCTION(cuGraphExecDestroy)](CUgraphExec ended_graph) {
            destroy(ended_graph);
            for (const auto& [function, argument] : put_off) {
              function(argument);
            }
          }};
}

void launch(const Graph& graph, CUstream stream) { CHECKED(cuGraphLaunch, graph.get(), stream); }

}  // namespace cudavision::driver
