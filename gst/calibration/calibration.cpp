#include "calibration/calibration.h"

#include <algorithm>
#include <cmath>

#include "calibration/document.h"
#include "calibration/flaw.h"

namespace cudavision::calibration {
namespace {

struct Camera {
  std::string_view name;
  const Node* fields;
  const Node* intrinsics;
};

// Empty if there is no such key.
std::string_view text_under(const Node& parent, std::string_view key) {
  const Node* field = find(parent, {key});
  return field != nullptr ? text_of(*field) : "";
}

const Node* find_intrinsics(const Node& parent) {
  return find(parent, {"camera_matrix", "K", "mtx", "intrinsics"});
}

// A camera is whatever holds a camera matrix: the whole file, or a part of it.
void collect_cameras(const Node& node, std::vector<Camera>& cameras) {
  const Node* matrix = find_intrinsics(node);
  if (matrix != nullptr && find_intrinsics(*matrix) == nullptr) {  // else it only names a section
    cameras.push_back(
        {node.key.empty() ? text_under(node, "camera_name") : node.key, &node, matrix});
    return;
  }
  for (const Node& child : node.children) {
    collect_cameras(child, cameras);
  }
}

Camera choose_camera(const Node& root, std::string_view wanted) {
  std::vector<Camera> cameras;
  collect_cameras(root, cameras);
  if (cameras.empty()) {
    throw Flaw(R"(has no camera matrix. Add "camera_matrix", "K" or Kalibr's "intrinsics".)");
  }
  for (const Camera& camera : cameras) {
    if (wanted.empty() || is_same_name(camera.name, wanted)) {
      return camera;
    }
  }
  std::string names;
  for (std::size_t index = 0; index < cameras.size(); ++index) {
    const std::string position = std::to_string(index);
    if (wanted == position) {
      return cameras[index];
    }
    const std::string_view name = cameras[index].name;
    names.append(index > 0 ? ", " : "").append(name.empty() ? position : name);
  }
  throw Flaw(R"(has no camera "{}". Set `camera` to one of: {:.400}.)", wanted, names);
}

// Of a 3x4 projection, only the first three columns move pixels.
Matrix to_matrix(const std::vector<double>& values, const Node& field, bool may_be_3x4 = false) {
  if (values.size() != 9 && (values.size() != 12 || !may_be_3x4)) {
    throw Flaw(R"(has {} numbers in "{}". Give it {}, row by row.)", values.size(), field.key,
               may_be_3x4 ? "12 or 9" : "9");
  }
  Matrix matrix{};
  for (std::size_t index = 0; index < matrix.size(); ++index) {
    matrix[index] = values[index / 3 * (values.size() / 3) + index % 3];
  }
  return matrix;
}

Matrix checked_pinhole(const Matrix& matrix, const Node& field) {
  if (matrix[0] <= 0 || matrix[4] <= 0) {
    throw Flaw(R"(has a focal length in "{}" that is not positive. Calibrate the camera.)",
               field.key);
  }
  if (matrix[3] != 0 || matrix[6] != 0 || matrix[7] != 0 || matrix[8] != 1) {
    throw Flaw(R"(has a "{}" whose rows are not fx 0 cx, 0 fy cy, 0 0 1. Is it transposed?)",
               field.key);
  }
  return matrix;
}

Matrix read_camera_matrix(const Camera& camera) {
  const Node& field = *camera.intrinsics;
  const std::vector<double> values = numbers_of(field);
  if (!is_same_name(field.key, "intrinsics") || values.size() == 9) {
    return checked_pinhole(to_matrix(values, field), field);
  }
  const std::string_view model = text_under(*camera.fields, "camera_model");
  if (!model.empty() && !is_same_name(model, "pinhole")) {
    throw Flaw(R"(has the camera model "{:.40}", which is not supported. Calibrate with )"
               "pinhole-radtan or pinhole-equi, or use the `map` property.",
               model);
  }
  if (values.size() != 4) {
    throw Flaw(R"(has {} numbers in "{}". Give it fx, fy, cx and cy.)", values.size(), field.key);
  }
  return checked_pinhole(pinhole({values[0], values[1]}, {values[2], values[3]}), field);
}

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::any_of(names, [&](auto known) { return is_same_name(name, known); });
}

std::optional<LensModel> named_model(const Node& camera) {
  const std::string_view name = text_under(camera, "distortion_model");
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

// A choice other than kAuto overrules the model that the file names.
Distortion read_distortion(const Node& camera, ModelChoice choice) {
  if (choice == ModelChoice::kAuto &&
      is_same_name(text_under(camera, "distortion_model"), "none")) {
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

// ROS leaves a matrix that it does not know at zero.
bool is_set(const Node* field) {
  return field != nullptr &&
         std::ranges::any_of(numbers_of(*field), [](double value) { return value != 0; });
}

const Node* find_projection(const Node& camera) {
  return find(camera, {"projection_matrix", "projection", "P"});
}

Matrix read_rectification(const Node& camera) {
  const Node* field = find(camera, {"rectification_matrix", "rectification"});
  // Without a projection beside it, an R is the camera's pose.
  if (field == nullptr && find_projection(camera) != nullptr) {
    field = find(camera, {"R"});
  }
  if (!is_set(field)) {
    return kIdentity;
  }
  const Matrix matrix = to_matrix(numbers_of(*field), *field);
  if (!(determinant(matrix) > 1e-6)) {
    throw Flaw(R"(has a "{}" that flattens or mirrors the picture. Give a rotation, or remove it.)",
               field->key);
  }
  return matrix;
}

Matrix read_projection(const Node& camera, const Matrix& otherwise) {
  const Node* field = find_projection(camera);
  return is_set(field) ? checked_pinhole(to_matrix(numbers_of(*field), *field, true), *field)
                       : otherwise;
}

std::vector<int> read_lengths(const Node& field, std::size_t count) {
  const std::vector<double> values = numbers_of(field);
  if (values.size() != count || !std::ranges::all_of(values, [](double value) {
        return value >= 1 && value <= 1e6 && value == std::floor(value);
      })) {
    throw Flaw(R"(has no valid size in "{}". Give it {} from 1 to 1000000.)", field.key,
               count == 1 ? "a whole number" : "a width and a height");
  }
  return {values.begin(), values.end()};
}

std::optional<Size> read_size(const Node& parent) {
  const Node* width = find(parent, {"image_width", "width"});
  const Node* height = find(parent, {"image_height", "height"});
  const Node* both = find(
      parent, {"image_size", "resolution", "camera_resolution", "img_size", "frame_size", "DIM"});
  // A bare width can be the chessboard's.
  if (width != nullptr && height != nullptr &&
      (both == nullptr || width == find(parent, {"image_width"}))) {
    return Size{read_lengths(*width, 1)[0], read_lengths(*height, 1)[0]};
  }
  if (both != nullptr) {
    if (const std::optional<Size> by_name = read_size(*both)) {
      return by_name;
    }
    const std::vector<int> lengths = read_lengths(*both, 2);
    return Size{lengths[0], lengths[1]};
  }
  if (width != nullptr || height != nullptr) {
    throw Flaw(R"(has only half of the image's size. Add "{}".)",
               width != nullptr ? "image_height" : "image_width");
  }
  return std::nullopt;
}

// A ROS message's numbers are for the whole sensor, even if its frames show only a region.
void refuse_region(const Node& camera, const std::optional<Size>& size) {
  const Node* region = find(camera, {"roi"});
  if (region != nullptr && find(*region, {"x_offset"}) != nullptr &&
      is_set(find(*region, {"width"})) && read_size(*region) != size) {
    throw Flaw(R"(has a "roi" that crops the sensor, which is not supported. If the frames show )"
               "the whole sensor, remove it.");
  }
}

}  // namespace

Calibration read_calibration(const UserFile& file, const std::string& camera, ModelChoice model) {
  return blaming(file, [&] {
    Document document(file.read_text(kMaxDocumentBytes));
    const Camera chosen = choose_camera(document.root(), camera);
    const Node& fields = *chosen.fields;
    const Matrix camera_matrix = read_camera_matrix(chosen);
    const std::optional<Size> own_size = read_size(fields);
    refuse_region(fields, own_size);
    return Calibration{own_size ? own_size : read_size(document.root()), camera_matrix,
                       read_distortion(fields, model), read_rectification(fields),
                       read_projection(fields, camera_matrix)};
  });
}

}  // namespace cudavision::calibration
