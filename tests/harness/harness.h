// The tests' way into the kernels and into pipelines. It needs no PyGObject, so that the tests run
// on any GPU host that has GStreamer's libraries and headers.
#pragma once

#include <gst/gst.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <string>

#include "common/handles.h"
#include "gpu/driver.h"

namespace cudavision::harness {

namespace py = pybind11;
using Bytes = py::array_t<std::uint8_t, py::array::c_style>;

// One for all tests, since making a context is slow. Throws if there is no GPU.
GstCudaContext* shared_context();
// A second one on the same GPU.
GstCudaContext* foreign_context();

// `frame` is a support.frames.Frame. `memory` is "system", "cuda" or "foreign".
MiniRef<GstBuffer> make_buffer(const py::object& frame, GstCaps* caps, const std::string& memory);

// With `poison`, a pool's memory is then overwritten, so that its next use shows what is written.
py::dict read_sample(GstSample* sample, std::optional<std::uint8_t> poison);

// A Frame's `boxes`, `regions` and `note`. Reading also gives `classes`, those of the whole frame.
void write_metadata(const py::object& frame, GstBuffer* buffer);
void read_metadata(GstBuffer* buffer, py::dict& fields);

void bind_arrivals(py::module_& module);
void bind_kernels(py::module_& module);
void bind_pipeline(py::module_& module);
void register_stand_in_webcam();

}  // namespace cudavision::harness
