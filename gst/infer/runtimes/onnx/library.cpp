#include "infer/runtimes/onnx/library.h"

#include <format>

#include "common/errors.h"
#include "readers/glib_handles.h"
#include "readers/python_packages.h"

namespace cudavision::ort {
namespace {

constexpr std::uint32_t kApiVersion = 20;  // of the release 1.20
constexpr int kGetErrorMessage = 2;

struct ApiBase {
  void* const* (*get_api)(std::uint32_t version);
  const char* (*get_version)();
};

[[noreturn]] void refuse_library(const std::string& problem) {
  throw ResourceError(
      GST_RESOURCE_ERROR_NOT_FOUND,
      std::format(
          "ONNX models need ONNX Runtime 1.{} or newer, but {}. Install it with `pip install "
          "onnxruntime-gpu`, or set CUDAVISION_ONNXRUNTIME to a libonnxruntime.so.",
          kApiVersion, problem));
}

void* const* open_library() {
  // Its wheels would otherwise report to their makers.
  g_setenv("ORT_DISABLE_TELEMETRY", "1", FALSE);
  const char* chosen = g_getenv("CUDAVISION_ONNXRUNTIME");
  const std::string path = chosen != nullptr && *chosen != '\0'
                               ? chosen
                               : library_in_package("onnxruntime/capi", "libonnxruntime.so")
                                     .value_or("libonnxruntime.so.1")
                                     .string();
  // Never closed, as its threads outlive any one model.
  void* library = dlopen(path.c_str(), RTLD_NOW);
  void* entry = library != nullptr ? dlsym(library, "OrtGetApiBase") : nullptr;
  if (entry == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps one for each thread
    refuse_library(std::format("it does not load ({})", dlerror()));
  }
  const ApiBase* base = reinterpret_cast<const ApiBase* (*)()>(entry)();
  void* const* table = base->get_api(kApiVersion);
  if (table == nullptr) {
    refuse_library(std::format("\"{}\" is {}", path, base->get_version()));
  }
  return table;
}

}  // namespace

void* const* function_table() {
  static void* const* const table = open_library();
  return table;
}

void load_cuda_libraries() {
  [[maybe_unused]] static const bool are_loaded = [] {
    // Each comes after those that it needs. What no wheel has is left to the loader.
    for (const char* name : {"libcudart.so", "libcublasLt.so", "libcublas.so", "libcurand.so",
                             "libnvrtc.so", "libnvJitLink.so", "libcufft.so", "libcudnn.so"}) {
      for (const char* folder : {"nvidia/cu13/lib", "nvidia/cudnn/lib"}) {
        if (const auto path = library_in_package(folder, name)) {
          dlopen(path->c_str(), RTLD_LAZY);
        }
      }
    }
    return true;
  }();
}

void forget_cuda_error() {
  for (const char* name : {"libcudart.so.13", "libcudart.so.12"}) {
    if (const std::unique_ptr<void, Releaser<dlclose>> cudart{
            dlopen(name, RTLD_LAZY | RTLD_NOLOAD)}) {
      reinterpret_cast<int (*)()>(dlsym(cudart.get(), "cudaGetLastError"))();
    }
  }
}

void check(Status* status) {
  if (const Owned<Status> owned{status}) {
    std::string text =
        reinterpret_cast<Text (*)(Status*)>(function_table()[kGetErrorMessage])(status);
    throw std::runtime_error(text.erase(text.find_last_not_of(" .\n") + 1));
  }
}

Env* environment() {
  // Never released, as a model may still run as the process ends.
  static Env* const env = [] {
    Env* made = create_env(kLogOnlyFatal, PACKAGE).release();
    disable_telemetry_events(made);
    return made;
  }();
  return env;
}

}  // namespace cudavision::ort
