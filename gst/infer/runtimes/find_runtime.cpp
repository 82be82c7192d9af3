// Which runtime a file is for, and how its module is opened.
#include <dlfcn.h>

#include <format>

#include "infer/runtimes/module.h"
#include "infer/runtimes/onnx/onnx_runtime.h"
#include "readers/model_start.h"
#include "readers/python_packages.h"

namespace cudavision {
namespace {

// Such as "2.10". Releases that differ only in their third number fit together.
std::string version_of_libtorch_in(void* module) {
  const auto packed =
      reinterpret_cast<std::uint64_t (*)()>(dlsym(module, "aoti_torch_abi_version"));
  return packed != nullptr ? std::format("{}.{}", packed() >> 56, packed() >> 48 & 0xFF)
                           : "of an unknown version";
}

[[noreturn]] void refuse_libtorch(const std::string& problem) {
  throw std::runtime_error(std::format(
      "cudavision was built against PyTorch {}, but {}. Install that release, with its lib folder "
      "on LD_LIBRARY_PATH if it has moved, or build cudavision again against the one that you "
      "have.",
      BUILT_AGAINST_TORCH, problem));
}

LoadModel open_torch_module() {
  if (std::string_view(BUILT_AGAINST_TORCH).empty()) {
    throw std::runtime_error(
        "cudavision was built without PyTorch, and so runs only ONNX models. Export the model as "
        "ONNX, or build cudavision again with PyTorch installed.");
  }
  // Never closed: libtorch's threads and caches outlive any one model.
  void* module = dlopen((plugin_folder() / "cudavision-torch.module").c_str(), RTLD_NOW);
  void* entry = module != nullptr ? dlsym(module, "cudavision_load_model") : nullptr;
  if (entry == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps one for each thread
    refuse_libtorch(std::format("the libtorch here is missing or does not fit ({})", dlerror()));
  }
  // Another release can have all the symbols that we use, and other layouts behind them.
  if (const std::string found = version_of_libtorch_in(module); found != BUILT_AGAINST_TORCH) {
    refuse_libtorch("the libtorch here is " + found);
  }
  return reinterpret_cast<LoadModel>(entry);
}

}  // namespace

LoadModel find_runtime(const std::string& path) {
  const ModelStart start = read_model_start(path);
  if (start.problem != nullptr) {
    throw model_error(path, start.problem);
  }
  if (start.is_onnx) {
    return load_onnx_model;
  }
  static const LoadModel load = open_torch_module();
  return load;
}

}  // namespace cudavision
