// A C library that is opened on first use, so that neither the build nor other formats need it.
#pragma once

#include <dlfcn.h>

#include <format>
#include <memory>
#include <stdexcept>

namespace cudavision {

class OptionalLibrary {
 public:
  using Handle = std::unique_ptr<void, void (*)(void*)>;

  // It is never closed.
  OptionalLibrary(const char* file, const char* format) : handle_(dlopen(file, RTLD_NOW)) {
    if (handle_ == nullptr) {
      throw std::runtime_error(
          std::format("{} needs {}, which is not installed. `cudavision doctor` tells which "
                      "package has it.",
                      format, file));
    }
  }

  template <class Function>
  [[nodiscard]] Function* find(const char* name) const {
    return reinterpret_cast<Function*>(dlsym(handle_, name));
  }

  [[nodiscard]] Handle own(void* object, const char* releaser) const {
    return {object, find<void(void*)>(releaser)};
  }

  // The arguments must have the very types that the function declares.
  template <class Result = void, class... Arguments>
  Result call(const char* name, Arguments... arguments) const {
    return find<Result(Arguments...)>(name)(arguments...);
  }

 private:
  void* handle_;
};

}  // namespace cudavision
