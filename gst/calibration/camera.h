// One camera of a Document. What reads it can throw a Flaw.
#pragma once

#include <array>
#include <string_view>

#include "calibration/calibration.h"
#include "calibration/document.h"

namespace cudavision::calibration {

struct Camera {
  std::string_view name;
  const Node* intrinsics;
  const Node* fields;
  const Node* parent;
  const Node* root;

  // Cameras can share a size and a model. The nearest place comes first.
  [[nodiscard]] std::array<const Node*, 3> scopes() const { return {fields, parent, root}; }
};

// `wanted` is a name or a position, or empty for the first.
Camera choose_camera(Document& document, std::string_view wanted);

// Whether the fields have MATLAB's keys, and so its conventions.
bool is_from_matlab(const Node& fields);

// A choice other than kAuto overrules the model that the file names.
Distortion read_distortion(const Camera& camera, ModelChoice choice);

}  // namespace cudavision::calibration
