// Loads and launches a kernel through the driver. gpu/driver.h is of no use here, as Python's
// tensors must not need GStreamer.
#include <cuda.h>
#include <dlfcn.h>

#include <format>

#include "jit/loaded.h"

// cuda.h defines each name as that of its current version, which G_STRINGIFY then spells out.
#define FROM_DRIVER(name) reinterpret_cast<decltype(&(name))>(find_in_driver(G_STRINGIFY(name)))

namespace cudavision::jit {
namespace {

constexpr int kBlockWidth = 32;
constexpr int kBlockHeight = 4;

void* find_in_driver(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) {
    throw std::runtime_error(
        std::format("There is no NVIDIA driver with {}. Install driver 580 or newer.", name));
  }
  return function;
}

void check_result(CUresult result, const char* action) {
  if (result != CUDA_SUCCESS) {
    const char* name = "an unknown error";
    const char* text = "";
    FROM_DRIVER(cuGetErrorName)(result, &name);
    FROM_DRIVER(cuGetErrorString)(result, &text);
    throw std::runtime_error(std::format("CUDA failed to {} the kernel: {} ({}).", action,
                                         text != nullptr ? text : "", name != nullptr ? name : ""));
  }
}

class OnGpu : public Loaded {
 public:
  OnGpu(std::string code, const RunShape& run) : code_(std::move(code)), run_(run) {
    CUlibrary library = nullptr;
    check_result(FROM_DRIVER(cuLibraryLoadData)(&library, code_.data(), nullptr, nullptr, 0,
                                                nullptr, nullptr, 0),
                 "load");
    library_ = {library, FROM_DRIVER(cuLibraryUnload)};
    check_result(FROM_DRIVER(cuLibraryGetKernel)(&kernel_, library, "cudavision_paint"), "find");
  }

  void run(const Arguments& arguments, int frames, const Executor& executor) override {
    Arguments copy = arguments;
    void* parameters[] = {&copy};
    check_result(launch_(reinterpret_cast<CUfunction>(kernel_),
                         divide_up(arguments.width, kBlockWidth * run_.width),
                         divide_up(arguments.height, kBlockHeight * run_.height), frames,
                         kBlockWidth, kBlockHeight, 1, 0, executor.stream.value_or(nullptr),
                         static_cast<void**>(parameters), nullptr),
                 "launch");
  }

 private:
  std::string code_;
  RunShape run_;
  decltype(&cuLaunchKernel) launch_ = FROM_DRIVER(cuLaunchKernel);
  std::shared_ptr<CUlib_st> library_;
  CUkernel kernel_ = nullptr;
};

}  // namespace

std::unique_ptr<Loaded> load_on_gpu(std::string code, const RunShape& run) {
  return std::make_unique<OnGpu>(std::move(code), run);
}

}  // namespace cudavision::jit
