#include "calibration/calibration.h"

#include <algorithm>
#include <cmath>

#include "calibration/archive.h"
#include "calibration/camera.h"
#include "calibration/document.h"
#include "calibration/other_forms.h"
#include "readers/flaw.h"

namespace cudavision::calibration {
namespace {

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

// MATLAB counts pixels from 1, and its older IntrinsicMatrix is transposed.
Matrix read_matlab_matrix(const Camera& camera) {
  const Node& field = *camera.intrinsics;
  std::vector<double> values = numbers_of(field);
  if (const Node* centre = find(*camera.fields, {"PrincipalPoint"});
      values.size() == 2 && centre != nullptr) {
    const std::vector<double> point = numbers_of(*centre);
    if (point.size() != 2) {
      throw Flaw(R"(has {} numbers in "{}". Give it cx and cy.)", point.size(), centre->key);
    }
    values = {values[0], 0, point[0], 0, values[1], point[1], 0, 0, 1};
  }
  Matrix matrix = to_matrix(values, field);
  if (matrix[2] == 0 && matrix[5] == 0) {
    matrix = transposed(matrix);
  }
  matrix[2] -= 1;
  matrix[5] -= 1;
  return checked_pinhole(matrix, field);
}

// ROS leaves a matrix that it does not know at zero.
bool is_set(const Node* field) {
  return field != nullptr &&
         std::ranges::any_of(numbers_of(*field), [](double value) { return value != 0; });
}

const Node* find_projection(const Node& camera) {
  const Node* field = find(camera, {"projection_matrix", "projection", "P"});
  const bool names_a_model =
      field != nullptr && is_one_of(text_of(*field), {"pinhole", "fisheye", "equidistant"});
  return names_a_model ? nullptr : field;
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

// Rows come first. Unless MATLAB was told the size, the list is empty.
std::optional<Size> read_matlab_size(const Node& camera) {
  const Node* field = find(camera, {"ImageSize"});
  if (field == nullptr) {
    return read_size(camera);
  }
  if (numbers_of(*field).empty()) {
    return std::nullopt;
  }
  const std::vector<int> lengths = read_lengths(*field, 2);
  return Size{lengths[1], lengths[0]};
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

Calibration read_camera(Document& document, std::string_view name, ModelChoice model) {
  const Camera camera = choose_camera(document, name);
  const Node& fields = *camera.fields;
  const bool is_matlab = is_from_matlab(fields);
  const Matrix matrix = is_matlab ? read_matlab_matrix(camera) : read_camera_matrix(camera);
  std::optional<Size> size;
  for (const Node* scope : camera.scopes()) {
    if (!size) {
      size = is_matlab ? read_matlab_size(*scope) : read_size(*scope);
    }
  }
  refuse_region(fields, size);
  return {size, matrix, read_distortion(camera, model), read_rectification(fields),
          read_projection(fields, matrix)};
}

// An archive can hold maps and image points too.
std::string read_unpacked(const UserFile& file) {
  constexpr std::size_t kMaxArchiveBytes = std::size_t{256} << 20;
  const std::string start = file.read_start(4);
  return is_gzip(start) ? gunzipped(file.read(kMaxArchiveBytes), kMaxDocumentBytes)
                        : file.read(is_zip(start) ? kMaxArchiveBytes : kMaxDocumentBytes);
}

}  // namespace

Calibration read_calibration(const UserFile& file, const std::string& camera, ModelChoice model) {
  return blaming(file, [&] {
    const std::string bytes = read_unpacked(file);
    Document document;
    if (is_zip(bytes)) {
      parse_npz(bytes, document);
      return read_camera(document, camera, model);
    }
    const std::string text = file.as_text(bytes, remedy_for_binary(bytes));
    try {
      parse_text(text, document);
      return read_camera(document, camera, model);
    } catch (const Flaw&) {
      refuse_other_forms(text);
      throw;
    }
  });
}

}  // namespace cudavision::calibration
