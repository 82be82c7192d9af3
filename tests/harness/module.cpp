#include <dlfcn.h>

#include "core/executor.h"
#include "harness.h"
#include "source/h264.h"

namespace cudavision::harness {
namespace {

GstCudaContext* new_context() {
  driver::count_devices();
  GstCudaContext* context = gst_cuda_context_new(0);
  if (context == nullptr) {
    throw std::runtime_error("CUDA failed to create a context.");
  }
  return context;
}

std::optional<std::string> why_no_gpu() {
  try {
    const driver::ContextScope scope(shared_context());
    cuda::check_device();
    return std::nullopt;
  } catch (const std::exception& error) {
    return error.what();
  }
}

std::size_t free_gpu_bytes() {
  const driver::ContextScope scope(shared_context());
  const auto get_info = reinterpret_cast<decltype(&cuMemGetInfo)>(
      dlsym(dlopen("libcuda.so.1", RTLD_NOW), G_STRINGIFY(cuMemGetInfo)));
  std::size_t free = 0;
  std::size_t total = 0;
  if (get_info(&free, &total) != CUDA_SUCCESS) {
    throw std::runtime_error("cuMemGetInfo failed.");
  }
  return free;
}

}  // namespace

GstCudaContext* shared_context() {
  static GstCudaContext* const context = new_context();
  return context;
}

GstCudaContext* foreign_context() {
  static GstCudaContext* const context = new_context();
  return context;
}

}  // namespace cudavision::harness

PYBIND11_MODULE(harness, module) {
  namespace harness = cudavision::harness;
  gst_init(nullptr, nullptr);
  module.def("why_no_gpu", harness::why_no_gpu);
  module.def("is_idr_frame", cudavision::is_idr_frame);
  module.def("with_more_room", [](std::string frame) {
    cudavision::ask_for_more_room(frame);
    return pybind11::bytes(frame);
  });
  module.def("free_gpu_bytes", harness::free_gpu_bytes);
  module.def("load_plugin", [](const char* path) {
    if (!cudavision::ObjectRef<GstPlugin>(gst_plugin_load_file(path, nullptr))) {
      throw std::invalid_argument(std::string(path) + " does not load.");
    }
  });
  harness::register_stand_in_webcam();
  harness::bind_arrivals(module);
  harness::bind_kernels(module);
  harness::bind_pipeline(module);
}
