// Loads a kernel's shared library from memory, and shares its rows out among the cores.
#include <dlfcn.h>
#include <sys/mman.h>

#include <format>
#include <mutex>

#include "core/parallel.h"
#include "jit/descriptor.h"
#include "jit/diagnostics.h"
#include "jit/loaded.h"

namespace cudavision::jit {
namespace {

class OnCpu : public Loaded {
 public:
  OnCpu(const std::string& code, int cell_height) : cell_height_(cell_height) {
    if (write(file_.number, code.data(), code.size()) != std::ssize(code)) {
      throw std::runtime_error(std::format("The kernel cannot be loaded: {}.", g_strerror(errno)));
    }
    // The loader would take this for an earlier library of that name that it could not unload.
    std::string path = std::format("/proc/self/fd/{}", file_.number);
    while (Library(dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD))) {
      path.insert(0, "/.");
    }
    library_.reset(dlopen(path.c_str(), RTLD_NOW));
    if (!library_) {
      // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps one for each thread
      const std::string cause = without_our_names(dlerror());
      throw std::runtime_error(std::format("The kernel does not load: {}.", cause));
    }
    take_params_ = reinterpret_cast<TakeParams*>(dlsym(library_.get(), "cudavision_take_params"));
    paint_ = reinterpret_cast<Paint*>(dlsym(library_.get(), "cudavision_paint"));
  }

  void run(const Arguments& arguments, int frames, const Executor& /*executor*/) override {
    const std::scoped_lock lock(params_mutex_);
    take_params_(&arguments.params);
    constexpr int kWorkPerPixel = 16;
    for (int frame = 0; frame < frames; ++frame) {
      cpu::for_each_band(divide_up(arguments.height, cell_height_),
                         kWorkPerPixel * arguments.width * cell_height_, [&](int begin, int end) {
                           paint_(&arguments, frame, begin * cell_height_,
                                  std::min(end * cell_height_, arguments.height));
                         });
    }
  }

 private:
  using Library = std::unique_ptr<void, Releaser<dlclose>>;
  using TakeParams = void(const ParamValues*);
  using Paint = void(const Arguments*, int frame, int top, int bottom);

  int cell_height_;
  Descriptor file_{memfd_create("cudavision-kernel", MFD_CLOEXEC)};
  Library library_;
  TakeParams* take_params_ = nullptr;
  Paint* paint_ = nullptr;
  std::mutex params_mutex_;  // they are the library's variables
};

}  // namespace

std::unique_ptr<Loaded> load_on_cpu(const std::string& code, const RunShape& run) {
  return std::make_unique<OnCpu>(code, run.height);
}

}  // namespace cudavision::jit
