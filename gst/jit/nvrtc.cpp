// NVRTC, which is opened on first use. The build needs none of its files.
#include <dlfcn.h>

#include <algorithm>
#include <filesystem>
#include <format>
#include <vector>

#include "jit/cache.h"
#include "jit/compiler.h"
#include "readers/python_packages.h"

namespace cudavision::jit {
namespace {

[[noreturn]] void refuse_nvrtc(const std::string& problem) {
  throw NoCompiler(std::format(
      "A kernel on the GPU needs NVRTC, but {}. Install it with `pip install nvidia-cuda-nvrtc` or "
      "with the CUDA toolkit, or set CUDAVISION_NVRTC to a libnvrtc.so.",
      problem));
}

// It is never closed.
void* open_nvrtc() {
  std::vector<std::string> names{"libnvrtc.so.13",
                                 library_in_package("nvidia/cu13/lib", "libnvrtc.so")
                                     .value_or("/usr/local/cuda/lib64/libnvrtc.so.13"),
                                 "libnvrtc.so.12"};
  if (const char* chosen = g_getenv("CUDAVISION_NVRTC"); chosen != nullptr && *chosen != '\0') {
    names = {chosen};
  }
  for (const std::string& name : names) {
    if (void* library = dlopen(name.c_str(), RTLD_LAZY)) {
      if (dlsym(library, "nvrtcGetSupportedArchs") == nullptr) {
        refuse_nvrtc(std::format("{} is another library", name));
      }
      return library;
    }
  }
  refuse_nvrtc(std::format("{} does not load", names.front()));
}

class Nvrtc : public Compiler {
 public:
  explicit Nvrtc(int generation) : library_(open_nvrtc()) {
    int minor = 0;
    call("nvrtcVersion", &major_, &minor);
    version_ = std::format("{}.{}", major_, minor);
    Dl_info found{};
    dladdr(dlsym(library_, "nvrtcVersion"), &found);
    file_ = found.dli_fname;

    int count = 0;
    call("nvrtcGetNumSupportedArchs", &count);
    std::vector<int> known(count);
    call("nvrtcGetSupportedArchs", known.data());
    std::erase_if(known, [&](int each) { return each > generation; });
    if (known.empty()) {
      refuse_nvrtc(std::format("release {} cannot compile for sm_{}", version_, generation));
    }
    // For a GPU that is newer than NVRTC, the driver finishes the work.
    const int nearest = std::ranges::max(known);
    makes_ptx_ = nearest != generation;
    architecture_ = std::format("-arch={}_{}", makes_ptx_ ? "compute" : "sm", nearest);
  }

  [[nodiscard]] std::string name() const override { return "NVRTC " + version_; }

  [[nodiscard]] std::string identity() const override {
    std::string text = std::format("{} {}", version_, identity_of(file_));
    for (const char* option : options()) {
      text += std::format(" {}", option);
    }
    return text;
  }

  [[nodiscard]] std::string compile(const std::string& text) const override {
    // NVRTC opens this by name, and the loader does not look beside a library from pip.
    dlopen((file_.parent_path() / ("libnvrtc-builtins.so." + version_)).c_str(), RTLD_LAZY);
    static_cast<void>(compiled("#define CUDAVISION_ONLY_CHECKING\n" + text));
    const Unit unit = compiled(text);
    return result_of(unit, makes_ptx_ ? "PTX" : "CUBIN");
  }

 private:
  using Unit = std::shared_ptr<void>;

  // The arguments must have the very types that the function declares.
  template <class... Arguments>
  int call(const std::string& function, Arguments... arguments) const {
    return reinterpret_cast<int (*)(Arguments...)>(dlsym(library_, function.c_str()))(arguments...);
  }

  [[nodiscard]] std::vector<const char*> options() const {
    // The two errors are for a function that returns no value.
    std::vector<const char*> all{architecture_.c_str(), "-std=c++20", "-default-device",
                                 "-use_fast_math", "-diag-error=117,940"};
    if (major_ >= 13) {
      all.push_back("-no-cache");  // or it starts the driver, to keep a copy in the driver's cache
    }
    return all;
  }

  [[nodiscard]] std::string result_of(const Unit& unit, const std::string& what) const {
    std::size_t size = 0;
    call("nvrtcGet" + what + "Size", unit.get(), &size);
    std::string bytes(size, '\0');
    call("nvrtcGet" + what, unit.get(), bytes.data());
    return bytes;
  }

  [[nodiscard]] Unit compiled(const std::string& text) const {
    void* made = nullptr;
    if (call("nvrtcCreateProgram", &made, text.c_str(), "cudavision", 0, nullptr, nullptr) != 0) {
      throw std::runtime_error(name() + " does not start.");
    }
    Unit unit(made, [this](void* ended) { call("nvrtcDestroyProgram", &ended); });
    const std::vector<const char*> all = options();
    if (call("nvrtcCompileProgram", made, static_cast<int>(all.size()), all.data()) != 0) {
      throw Rejection(result_of(unit, "ProgramLog"));
    }
    return unit;
  }

  void* library_;
  std::filesystem::path file_;
  int major_ = 0;
  std::string version_;
  std::string architecture_;
  bool makes_ptx_ = false;
};

}  // namespace

std::unique_ptr<Compiler> find_nvrtc(int generation) { return std::make_unique<Nvrtc>(generation); }

}  // namespace cudavision::jit
