#include "classify/model.h"

#include <dlfcn.h>

#include <filesystem>
#include <format>

#include "classify/model_error.h"
#include "common/files.h"

namespace cudavision {
namespace {

// It lies beside this plugin.
std::filesystem::path torch_module_path() {
  Dl_info plugin{};
  dladdr(reinterpret_cast<void*>(&torch_module_path), &plugin);
  return std::filesystem::canonical(plugin.dli_fname).replace_filename("cudavision-torch.module");
}

auto open_torch_module() {
  // Never closed: libtorch's threads and caches outlive any one model.
  void* module = dlopen(torch_module_path().c_str(), RTLD_NOW);
  void* entry = module != nullptr ? dlsym(module, "cudavision_load_model") : nullptr;
  if (entry == nullptr) {
    throw std::runtime_error(std::format(
        "libtorch does not load: {}. Build cudavision again against the installed PyTorch.",
        dlerror()));  // NOLINT(concurrency-mt-unsafe): glibc keeps one for each thread
  }
  return reinterpret_cast<decltype(&cudavision_load_model)>(entry);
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

std::unique_ptr<Model> load_model(const ModelRequest& request) {
  check_is_zip(request.path);
  static const auto load = open_torch_module();
  return std::unique_ptr<Model>(load(request));
}

}  // namespace cudavision
