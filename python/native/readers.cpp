// cudavision._readers: what the elements read, for Python. It needs neither GStreamer nor libtorch.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "convolve/weights_text.h"
#include "readers/address.h"
#include "readers/card.h"
#include "readers/glib_handles.h"
#include "readers/labels.h"
#include "readers/model_start.h"
#include "readers/scores.h"
#include "readers/ultralytics.h"
#include "readers/weights_file.h"

namespace cudavision {
namespace {

namespace py = pybind11;

py::str as_text(const std::string& bytes) { return valid_utf8(bytes).get(); }

template <class Params>
py::dict defaults_of() {
  const Params params;
  py::dict defaults;
  for (const Option& option : options_of<Params>()) {
    const double value = option.get(&params);
    const auto whole = static_cast<int>(value);
    defaults[py::str(option.name).attr("replace")("-", "_")] =
        option.kind == Option::Kind::kChoice  ? py::cast(option.choices.name_of(whole))
        : option.kind == Option::Kind::kFlag  ? py::cast(whole != 0)
        : option.kind == Option::Kind::kWhole ? py::cast(whole)
                                              : py::cast(value);
  }
  return defaults;
}

// For each head, the values of the card that its makers' input would have.
py::dict usual_cards() {
  py::dict cards;
  for (const Choice& head : head_choices().all) {
    if (const Card card = usual_card(static_cast<Head>(head.value)); head.value != 0) {
      const DetectorCard detector = card.detector.value_or(DetectorCard{});
      cards[head.name] = py::dict(
          py::arg("input_width") = card.input.width, py::arg("input_height") = card.input.height,
          py::arg("resize") = fit_choices().name_of(static_cast<int>(detector.fit)),
          py::arg("channels") = channel_choices().name_of(static_cast<int>(detector.channels)),
          py::arg("padding") = detector.padding, py::arg("mean") = card.input.mean,
          py::arg("std") = card.input.std);
    }
  }
  return cards;
}

// Each output is its name, "real", "whole" or "other", and its shape.
std::size_t choose_among(
    const std::vector<std::tuple<std::string, std::string, std::vector<std::int64_t>>>& outputs) {
  using enum OutputForm::Numbers;
  std::vector<OutputForm> forms;
  forms.reserve(outputs.size());
  for (const auto& [name, numbers, shape] : outputs) {
    forms.push_back({name,
                     numbers == "real"    ? kReal
                     : numbers == "whole" ? kWhole
                                          : kOther,
                     shape});
  }
  return choose_scores(forms);
}

py::tuple task_labels_and_size(const std::map<std::string, std::string>& metadata) {
  const UltralyticsExport said = read_ultralytics(metadata, "");
  return py::make_tuple(
      said.task, said.labels,
      said.input ? std::optional(std::pair(said.input->width, said.input->height)) : std::nullopt);
}

Weights weights_at(const std::string& path) { return read_weights({"location", path}); }

std::pair<int, std::vector<double>> width_and_values(Weights weights) {
  return {weights.width, std::move(weights.values)};
}

// A message may quote a path or a part of a file, and neither need be UTF-8.
void raise_as_value_error(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(std::move(thrown));
  } catch (const std::exception& error) {
    PyErr_SetObject(PyExc_ValueError, as_text(error.what()).ptr());
  }
}

}  // namespace

PYBIND11_MODULE(_readers, module) {
  py::register_local_exception_translator(raise_as_value_error);
  module.def("check_card", [](const std::string& json) { parse_card(json); });
  module.def("choose_scores", choose_among);
  module.def("are_probabilities_already",
             [](const std::vector<float>& scores) { return are_probabilities_already(scores); });
  module.def("read_ultralytics", task_labels_and_size);
  module.def("read_labels", read_labels);
  module.def("parse_kernel",
             [](const std::string& text) { return width_and_values(parse_kernel(text)); });
  module.def("read_weights",
             [](const std::string& path) { return width_and_values(weights_at(path)); });
  module.def("with_weights_inside", [](const std::string& filters) {
    return as_text(tensor::with_weights_inside(filters, weights_at));
  });
  module.def("problem_with_model",
             [](const std::string& path) { return read_model_start(path).problem; });
  module.def("shown_address", [](const std::string& uri) { return as_text(Address(uri).shown); });
  module.def("is_camera", [](const std::string& uri) { return Address(uri).is_camera(); });
  module.attr("HAS_GPU_KERNELS") = HAS_GPU_KERNELS;
  module.attr("HEADS") = usual_cards();
  module.attr("DEFAULTS") = py::dict(
      py::arg("convolve") = defaults_of<ConvolveParams>(),
      py::arg("gaussian") = defaults_of<GaussianParams>(),
      py::arg("histeq") = defaults_of<HisteqParams>(), py::arg("mask") = defaults_of<MaskParams>(),
      py::arg("remap") = defaults_of<RemapParams>(), py::arg("sobel") = defaults_of<SobelParams>(),
      py::arg("zoom_ball") = defaults_of<ZoomBallParams>());
}

}  // namespace cudavision
