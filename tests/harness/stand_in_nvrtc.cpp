// The stand-in driver's NVRTC, and its loading and launching of what that makes. The system's
// compiler builds the GPU's own form of a user's kernel, whose threads then run one after another.
#include <cuda.h>
#include <dlfcn.h>
#include <glib/gstdio.h>

#include <array>
#include <cstring>

#include "jit/compiler.h"
#include "jit/wrapper/arguments.h"
#include "stand_in.h"

namespace {

using cudavision::jit::Arguments;
using Dimensions = std::array<unsigned, 3>;
using Launch = void(const Dimensions* grid, const Dimensions* block, const Arguments* arguments);

// A block's first thread runs first, which is all that its one barrier is for.
constexpr const char* kBefore = R"(
#pragma GCC optimize("O0")
#define __CUDACC__
#define __global__
#define __grid_constant__
#define __syncthreads()
static struct Dimensions { unsigned x, y, z; } blockIdx, blockDim, threadIdx;
)";
constexpr const char* kAfter = R"(
extern "C" [[gnu::visibility("default")]] void launch(
    const Dimensions* grid, const Dimensions* block, const cudavision::jit::Arguments* arguments) {
  blockDim = *block;
  for (blockIdx.z = 0; blockIdx.z < grid->z; ++blockIdx.z)
    for (blockIdx.y = 0; blockIdx.y < grid->y; ++blockIdx.y)
      for (blockIdx.x = 0; blockIdx.x < grid->x; ++blockIdx.x)
        for (threadIdx.y = 0; threadIdx.y < block->y; ++threadIdx.y)
          for (threadIdx.x = 0; threadIdx.x < block->x; ++threadIdx.x)
            cudavision::jit::cudavision_paint(*arguments);
}
)";

struct Unit {
  std::string text;
  std::string log;
  std::string code;  // its size, and then a shared library
};

template <class T>
int give(T* where, T value) {
  *where = value;
  return 0;
}

int give(char* where, const std::string& bytes) {
  bytes.copy(where, bytes.size());
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-named-parameter,misc-use-internal-linkage)
extern "C" {

int nvrtcVersion(int* major, int* minor) { return give(major, 0) + give(minor, 0); }
int nvrtcGetNumSupportedArchs(int* count) { return give(count, 1); }
int nvrtcGetSupportedArchs(int* generations) { return give(generations, 0); }
int nvrtcGetProgramLogSize(Unit* unit, std::size_t* size) { return give(size, unit->log.size()); }
int nvrtcGetProgramLog(Unit* unit, char* log) { return give(log, unit->log); }
int nvrtcGetCUBINSize(Unit* unit, std::size_t* size) { return give(size, unit->code.size()); }
int nvrtcGetCUBIN(Unit* unit, char* code) { return give(code, unit->code); }
int nvrtcCreateProgram(Unit** unit, const char* text, const char*, int, void*, void*) {
  return give(unit, new Unit{text});
}
int nvrtcDestroyProgram(Unit** unit) {
  delete *unit;
  return 0;
}
int nvrtcCompileProgram(Unit* unit, int, const char* const*) {
  if (unit->text.starts_with("#define CUDAVISION_ONLY_CHECKING")) {
    return 0;  // here the pass that makes code finds the same
  }
  try {
    const std::string library =
        cudavision::jit::find_system_compiler()->compile(kBefore + unit->text + kAfter);
    const gssize size = std::ssize(library);
    unit->code = std::string(reinterpret_cast<const char*>(&size), sizeof size) + library;
    return 0;
  } catch (const std::exception& error) {
    unit->log = error.what();
    return 1;
  }
}

CUresult cuLibraryLoadData(CUlibrary* library, const void* code, CUjit_option*, void**, unsigned,
                           CUlibraryOption*, void**, unsigned) {
  gssize size = 0;
  std::memcpy(&size, code, sizeof size);
  gchar* path = nullptr;
  g_close(g_file_open_tmp(nullptr, &path, nullptr), nullptr);
  g_file_set_contents_full(path, static_cast<const char*>(code) + sizeof size, size,
                           G_FILE_SET_CONTENTS_NONE, 0, nullptr);
  *library = static_cast<CUlibrary>(dlopen(path, RTLD_NOW));
  g_unlink(path);
  g_free(path);
  return *library != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

// A launch that is still waiting then crashes.
CUresult cuLibraryUnload(CUlibrary library) {
  dlclose(library);
  return CUDA_SUCCESS;
}

CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* name) {
  *kernel = static_cast<CUkernel>(dlsym(library, "launch"));
  return std::string_view(name) == "cudavision_paint" ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
CUresult cuLaunchKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned,
                        CUstream stream, void** parameters, void**) {
  try {
    stand_in::launch(stream, [=, arguments = *static_cast<const Arguments*>(*parameters)] {
      const Dimensions grid{grid_x, grid_y, grid_z};
      const Dimensions block{block_x, block_y, block_z};
      reinterpret_cast<Launch*>(kernel)(&grid, &block, &arguments);
    });
    return CUDA_SUCCESS;
  } catch (const std::runtime_error&) {
    return CUDA_ERROR_LAUNCH_FAILED;
  }
}
}
// NOLINTEND(readability-identifier-naming,readability-named-parameter,misc-use-internal-linkage)
