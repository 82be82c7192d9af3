// A camera's lens model and its coefficients.
#include <algorithm>

#include "calibration/camera.h"
#include "readers/flaw.h"
#include "readers/regex.h"

namespace cudavision::calibration {
namespace {

const Node* find_coefficients(const Node& fields) {
  return find(fields, {"distortion_coefficients", "distortion_coeffs", "dist_coeffs", "dist_coeff",
                       "distortion", "dist", "D", "dist_coefs", "dist_coef", "distortions"});
}

std::optional<LensModel> model_called(std::string_view name) {
  if (is_one_of(name, {"plumb_bob", "rational_polynomial", "radtan", "radial-tangential",
                       "pinhole-radtan", "brown_conrady", "opencv", "full_opencv"})) {
    return LensModel::kRadialTangential;
  }
  if (is_one_of(name,
                {"equidistant", "equi", "fisheye", "kannala_brandt", "kannala_brandt4",
                 "kannala_brandt8", "kb4", "pinhole-equi", "opencv_fisheye", "cv2.fisheye"})) {
    return LensModel::kEquidistant;
  }
  return std::nullopt;
}

Flaw unsupported_model(std::string_view name) {
  return Flaw(
      R"(has the distortion model "{:.40}", which is not supported. Calibrate with plumb_bob, )"
      "rational_polynomial, radtan or equidistant, or use the `map` property.",
      name);
}

// OpenCV's calibration tutorial and Anipose write such a flag.
std::optional<LensModel> flagged_model(const Node& scope) {
  const Node* flag = find(scope, {"fisheye_model", "is_fisheye", "use_fisheye", "fisheye"});
  if (flag == nullptr || text_of(*flag).empty()) {  // or it names a section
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

// Keys such as "camera_model" and "type" can hold a product's name too, so only known values count.
std::optional<LensModel> mentioned_model(const Node& scope, const Regex& model_key, int depth) {
  std::optional<LensModel> found;
  for (const Node& field : scope.children) {
    std::optional<LensModel> model;
    if (!model_key.find(field.role.empty() ? field.key : field.role).empty()) {
      const std::string_view name = text_of(field);
      if (is_one_of(name, {"omni", "omnidir", "omnidirectional", "mei", "ucm", "eucm", "ds",
                           "double_sphere", "fov", "scaramuzza", "division", "thin_prism_fisheye",
                           "inverse_brown_conrady", "equisolid", "stereographic"})) {
        throw unsupported_model(name);
      }
      // As a model, "opencv" is COLMAP's name. Elsewhere it is the tool, which has both models.
      if (!is_same_name(name, "opencv") || field.key.ends_with("odel")) {
        model = model_called(name);
      }
    }
    if (!model && depth > 0 && !field.key.empty()) {
      model = mentioned_model(field, model_key, depth - 1);
    }
    if (model && found != LensModel::kEquidistant) {
      found = model;
    }
  }
  return found;
}

std::optional<LensModel> named_model(const Camera& camera) {
  const Regex model_key(R"((?i)(model|type|lens|projection|mode|method)(_?name)?$)");
  for (const Node* scope : camera.scopes()) {
    if (const std::string_view name = text_under(*scope, "distortion_model"); !name.empty()) {
      if (!model_called(name)) {
        throw unsupported_model(name);
      }
      return model_called(name);
    }
    if (const std::optional<LensModel> model = flagged_model(*scope)) {
      return model;
    }
    // The sections further out are other cameras.
    if (const auto model = mentioned_model(*scope, model_key, scope == camera.fields ? 1 : 0)) {
      return model;
    }
  }
  return std::nullopt;
}

LensModel choose_model(const Camera& camera, ModelChoice choice, std::size_t coefficients) {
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

Distortion read_matlab_distortion(const Node& fields) {
  const Node* tangential = find(fields, {"TangentialDistortion"});
  const std::vector<double> k = numbers_of(*find(fields, {"RadialDistortion"}));
  const std::vector<double> p =
      tangential != nullptr ? numbers_of(*tangential) : std::vector<double>{0, 0};
  if (k.size() < 2 || k.size() > 3 || p.size() != 2) {
    throw Flaw(R"(has {} numbers in "RadialDistortion" and {} in "TangentialDistortion". Give the )"
               "first 2 or 3, and the second 2.",
               k.size(), p.size());
  }
  return {LensModel::kRadialTangential, {k[0], k[1], p[0], p[1], k.size() == 3 ? k[2] : 0}};
}

}  // namespace

bool is_from_matlab(const Node& fields) {
  // Other tools write radial_distortion, and count pixels from 0.
  const Node* radial = find(fields, {"RadialDistortion"});
  return radial != nullptr && radial->key.find_first_of("_- ") == std::string::npos &&
         find_coefficients(fields) == nullptr;
}

Distortion read_distortion(const Camera& camera, ModelChoice choice) {
  const Node& fields = *camera.fields;
  if (is_from_matlab(fields)) {
    return read_matlab_distortion(fields);
  }
  if (choice == ModelChoice::kAuto &&
      is_same_name(text_under(fields, "distortion_model"), "none")) {
    return {LensModel::kRadialTangential, {}};
  }
  const Node* field = find_coefficients(fields);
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
    throw Flaw(R"(has {} coefficients in "{}", but the {}. Check `lens-model`, calibrate with )"
               "that many, or use the `map` property.",
               count, field->key,
               is_fisheye ? "equidistant model takes 4"
                          : "radial-tangential model takes 4, 5 or 8, with no thin prism or tilt");
  }
  std::copy_n(values.begin(), distortion.coefficients.size(), distortion.coefficients.begin());
  return distortion;
}

}  // namespace cudavision::calibration
