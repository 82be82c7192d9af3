#include "calibration/distortion.h"

#include <algorithm>

#include "calibration/fields.h"
#include "calibration/flaw.h"

namespace cudavision::calibration {
namespace {

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names, [&](auto known) { return is_same_name(name, known); });
}

std::string_view model_name(const Node& camera) {
  const Node* field = find(camera, {"distortion_model"});
  return field != nullptr ? text_of(*field) : "";
}

std::optional<LensModel> named_model(const Node& camera) {
  const std::string_view name = model_name(camera);
  if (is_one_of(name, {"plumb_bob", "rational_polynomial", "radtan", "radial-tangential"})) {
    return LensModel::kRadialTangential;
  }
  if (is_one_of(name, {"equidistant", "equi", "fisheye", "kannala_brandt"})) {
    return LensModel::kEquidistant;
  }
  if (!name.empty()) {
    throw Flaw(
        R"(has the distortion model "{:.40}", which is not supported. Calibrate with plumb_bob, )"
        "rational_polynomial, radtan or equidistant, or use the `map` property.",
        name);
  }
  // OpenCV's calibration tutorial writes this flag.
  const Node* flag = find(camera, {"fisheye_model"});
  if (flag == nullptr) {
    return std::nullopt;
  }
  if (is_one_of(text_of(*flag), {"1", "1.", "1.0", "true", "yes"})) {
    return LensModel::kEquidistant;
  }
  if (is_one_of(text_of(*flag), {"0", "0.", "0.0", "false", "no"})) {
    return LensModel::kRadialTangential;
  }
  throw Flaw(R"(has "{:.40}" in "{}". Write 1 or 0.)", text_of(*flag), flag->key);
}

LensModel choose_model(const Node& camera, ModelChoice choice, std::size_t coefficients) {
  if (choice != ModelChoice::kAuto) {
    return choice == ModelChoice::kEquidistant ? LensModel::kEquidistant
                                               : LensModel::kRadialTangential;
  }
  const std::optional<LensModel> named = named_model(camera);
  if (!named && coefficients == 4) {
    throw Flaw(
        "has four distortion coefficients and names no model. Set lens-model=radial-tangential if "
        "they are k1 k2 p1 p2, or lens-model=equidistant if they are a fisheye's k1 k2 k3 k4.");
  }
  return named.value_or(LensModel::kRadialTangential);
}

}  // namespace

Distortion read_distortion(const Node& camera, ModelChoice choice) {
  if (choice == ModelChoice::kAuto && is_same_name(model_name(camera), "none")) {
    return {LensModel::kRadialTangential, {}};
  }
  const Node* field = find(camera, {"distortion_coefficients", "distortion_coeffs", "dist_coeffs",
                                    "dist_coeff", "distortion", "dist", "D"});
  if (field == nullptr) {
    throw Flaw(R"(has no distortion coefficients. Add "distortion_coefficients" or "D".)");
  }
  std::vector<double> values = numbers_of(*field);
  const std::size_t count = values.size();
  Distortion distortion{choose_model(camera, choice, count), {}};

  // Tools pad the list with zeros, and OpenCV's thin prism and tilt terms are seldom estimated.
  const bool is_fisheye = distortion.model == LensModel::kEquidistant;
  const bool is_usual_count = count == 4 || count == 5 || count == 8 || count == 12 || count == 14;
  values.resize(14);
  if (!is_usual_count || std::any_of(values.begin() + (is_fisheye ? 4 : 8), values.end(),
                                     [](double value) { return value != 0; })) {
    throw Flaw(R"(has {} coefficients in "{}", but the {}. Calibrate with that many, or use the )"
               "`map` property.",
               count, field->key,
               is_fisheye ? "equidistant model takes 4"
                          : "radial-tangential model takes 4, 5 or 8, with no thin prism or tilt");
  }
  std::copy_n(values.begin(), distortion.coefficients.size(), distortion.coefficients.begin());
  return distortion;
}

}  // namespace cudavision::calibration
