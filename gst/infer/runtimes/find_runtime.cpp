// Which runtime a file is for, and how its module is opened.
#include <dlfcn.h>

#include <filesystem>
#include <format>

#include "infer/runtimes/module.h"
#include "readers/user_file.h"

namespace cudavision {
namespace {

// It lies beside this plugin.
std::filesystem::path torch_module_path() {
  Dl_info plugin{};
  dladdr(reinterpret_cast<void*>(&torch_module_path), &plugin);
  return std::filesystem::canonical(plugin.dli_fname).replace_filename("cudavision-torch.module");
}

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
  // Never closed: libtorch's threads and caches outlive any one model.
  void* module = dlopen(torch_module_path().c_str(), RTLD_NOW);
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

// Tells the commonest wrong files from their first bytes, without the wait for libtorch.
void check_is_zip(const std::string& path) {
  constexpr std::size_t kHeadBytes = 64;
  const std::string head = UserFile{"model", path}.read_start(kHeadBytes);
  if (head.starts_with("PK")) {
    return;
  }
  const char* problem =
      "is not a TorchScript file or an AOTInductor package. Make one with `cudavision export`.";
  if (head.empty()) {
    problem = "is empty. Download or export it again.";
  } else if (head.starts_with("version https://git-lfs")) {
    problem = "is a Git LFS pointer, not the model. Run `git lfs pull`.";
  } else if (head.size() > 8 && head[8] == '{' && head[7] == 0) {  // after the header's length
    problem =
        "is a safetensors file, which holds weights but no code. Give its model's hub name or "
        "folder to `cudavision export`.";
  } else if (head.starts_with("\x80")) {
    problem = kPickleProblem;
  } else if (head.size() > 2 && head[0] == 0x08 &&
             (head[2] & 7) == 2) {  // protobuf: a version, then text or a graph
    problem =
        "is an ONNX model, which libtorch cannot run. Give the PyTorch model that it came from to "
        "`cudavision export`.";
  }
  throw model_error(path, problem);
}

}  // namespace

LoadModel find_runtime(const std::string& path) {
  check_is_zip(path);
  static const LoadModel load = open_torch_module();
  return load;
}

}  // namespace cudavision
