// Looks up keys in a Document, and reads their values. All of these throw a Flaw.
#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "calibration/document.h"

namespace cudavision::calibration {

// Ignores letter case, spaces, "_" and "-", so that cameraMatrix is camera_matrix.
bool is_same_name(std::string_view a, std::string_view b);

// The child with the earliest of `keys` that `parent` has, or null.
const Node* find(const Node& parent, std::initializer_list<std::string_view> keys);

// A single value, without the quotes of OpenCV's XML.
std::string_view text_of(const Node& field);

// The finite numbers of a scalar, a list, a list of rows, or a matrix with `rows`, `cols` and
// `data`.
std::vector<double> numbers_of(const Node& field);

}  // namespace cudavision::calibration
