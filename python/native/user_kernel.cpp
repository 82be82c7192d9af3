// cudavision._user_kernel: users' kernels on memory that Python describes. It needs neither
// GStreamer nor libtorch.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <bit>

#include "jit/compiler.h"
#include "jit/program.h"
#include "readers/user_file.h"
#include "without_gil.h"

namespace cudavision {
namespace {

namespace py = pybind11;

// For each stored plane: its address, and the bytes from row to row and from frame to frame.
using Planes = std::vector<std::tuple<std::uintptr_t, int, std::ptrdiff_t>>;
using Size = std::tuple<int, int, int>;  // frames, height and width

jit::Target target_of(const std::string& format, int sample_bytes, std::optional<int> generation) {
  using enum SampleKind;
  return {format_named(format),
          sample_bytes == 4   ? kFloat
          : sample_bytes == 2 ? kHalf
                              : kLevels,
          generation};
}

Image image_of(const jit::Program& program, const Size& size, const Planes& planes) {
  const auto [frames, height, width] = size;
  Image image(program.target().format, width, height);
  for (int index = 0; index < image.stored_count(); ++index) {
    const auto [address, pitch, frame_step] = planes.at(index);
    image.place_stack(index, std::bit_cast<std::uint8_t*>(address), pitch, 1,
                      {.frames = frames, .frame_step = frame_step});
  }
  return image;
}

void run(const jit::Program& program, const Size& size, const Planes& in, const Planes& out,
         const jit::NamedValues& params, double seconds, std::uintptr_t stream) {
  const WithoutGil others_may_run;
  Executor executor;
  if (program.target().generation) {
    cuda::check_device();  // which also gives a new thread its context
    executor.stream = std::bit_cast<CudaStream>(stream);
  }
  program.run(image_of(program, size, in), image_of(program, size, out), params, seconds, executor);
}

// A message may quote a path or a part of a file, and neither need be UTF-8.
void raise_in_python(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(std::move(thrown));
  } catch (const std::exception& error) {
    const bool is_users = dynamic_cast<const std::invalid_argument*>(&error) != nullptr ||
                          dynamic_cast<const FileError*>(&error) != nullptr;
    PyErr_SetString(is_users ? PyExc_ValueError : PyExc_RuntimeError,
                    valid_utf8(error.what()).get());
  }
}

}  // namespace

PYBIND11_MODULE(_user_kernel, module) {
  py::register_local_exception_translator(raise_in_python);
  module.def("compiler_name",
             [](std::optional<int> generation) { return jit::find_compiler(generation)->name(); });
  module.def("read_source", [](const std::string& path) {
    return jit::Source(path, UserFile{"source", path}.read_text(jit::kMostSourceBytes));
  });
  py::class_<jit::Source>(module, "Source")
      .def(py::init<std::string, std::string_view>())
      .def_property_readonly("text", &jit::Source::text)
      .def_property_readonly("params", &jit::Source::params)
      .def("check_names", &jit::Source::check_names)
      .def("compile", [](const jit::Source& source, const std::string& format, int sample_bytes,
                         std::optional<int> generation) {
        return py::bytes(jit::compile(source, target_of(format, sample_bytes, generation)).code);
      });
  py::class_<jit::Program>(module, "Program")
      .def(py::init([](const jit::Source& source, const std::string& format, int sample_bytes,
                       std::optional<int> generation) {
        const WithoutGil others_may_run;
        return jit::Program(source, target_of(format, sample_bytes, generation));
      }))
      .def_property_readonly("was_cached", &jit::Program::was_cached)
      .def("run", run);
}

}  // namespace cudavision
