// Which runtime a file is for, and how its module is opened.
#include <dlfcn.h>

#include <format>

#include "infer/runtimes/module.h"
#include "infer/runtimes/onnx/onnx_runtime.h"
#include "infer/runtimes/python_packages.h"
#include "readers/user_file.h"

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

// Protocol Buffers: a version, and then text or a graph.
bool is_onnx(std::string_view head) {
  return head.size() > 2 && head[0] == 0x08 && (head[2] & 7) == 2;
}

// Tells the commonest wrong files from their first bytes, without the wait for a runtime.
const char* problem_with(std::string_view head) {
  const auto holds = [&](const char* text) { return head.find(text) != std::string_view::npos; };
  if (head.starts_with("PK")) {
    // The names of the classes that its pickle needs.
    return holds("cultralytics.nn.") || holds("cmodels.yolo\n")
               ? "is a training checkpoint of Ultralytics, which only their Python can run. Export "
                 "it with `yolo export model=FILE format=onnx dynamic=True`."
               : nullptr;
  }
  if (head.empty()) {
    return "is empty. Download or export it again.";
  }
  // Ultralytics puts its metadata before an engine.
  if (head.starts_with("ftrt") || head.starts_with("ptrt") || holds("}ftrt") || holds("}ptrt")) {
    return "is a TensorRT engine, which is built for one GPU and one release. Give the ONNX file "
           "that it was built from.";
  }
  if (is_onnx(head)) {
    return nullptr;
  }
  if (head.starts_with("version https://git-lfs")) {
    return "is a Git LFS pointer, not the model. Run `git lfs pull`.";
  }
  if (head.size() > 8 && head[8] == '{' && head[7] == 0) {  // after the header's length
    return "is a safetensors file, which holds weights but no code. Give its model's hub name or "
           "folder to `cudavision export`.";
  }
  if (head.starts_with("\x80")) {
    return kPickleProblem;
  }
  return "is not a TorchScript file, an AOTInductor package or ONNX. Make one with `cudavision "
         "export`.";
}

}  // namespace

LoadModel find_runtime(const std::string& path) {
  constexpr std::size_t kHeadBytes = std::size_t{64} << 10;
  const std::string head = UserFile{"model", path}.read_start(kHeadBytes);
  if (const char* problem = problem_with(head)) {
    throw model_error(path, problem);
  }
  if (is_onnx(head)) {
    return load_onnx_model;
  }
  static const LoadModel load = open_torch_module();
  return load;
}

}  // namespace cudavision
