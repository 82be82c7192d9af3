// The little algebra that a camera's 3x3 matrices need.
#pragma once

#include <array>

#include "core/geometry.h"

namespace cudavision::calibration {

using Matrix = std::array<double, 9>;  // by rows

inline constexpr Matrix kIdentity{1, 0, 0, 0, 1, 0, 0, 0, 1};

inline Matrix pinhole(Point<double> focal_length, Point<double> principal_point) {
  return {focal_length.x, 0, principal_point.x, 0, focal_length.y, principal_point.y, 0, 0, 1};
}
inline Point<double> focal_length(const Matrix& pinhole) { return {pinhole[0], pinhole[4]}; }
inline Point<double> principal_point(const Matrix& pinhole) { return {pinhole[2], pinhole[5]}; }

inline Matrix product(const Matrix& a, const Matrix& b) {
  Matrix result{};
  for (int row = 0; row < 3; ++row) {
    for (int column = 0; column < 3; ++column) {
      for (int term = 0; term < 3; ++term) {
        result[3 * row + column] += a[3 * row + term] * b[3 * term + column];
      }
    }
  }
  return result;
}

inline Matrix transposed(const Matrix& m) {
  return {m[0], m[3], m[6], m[1], m[4], m[7], m[2], m[5], m[8]};
}

inline double cofactor(const Matrix& m, int row, int column) {
  const auto at = [&](int down, int right) {
    return m[3 * ((row + down) % 3) + (column + right) % 3];
  };
  return at(1, 1) * at(2, 2) - at(1, 2) * at(2, 1);
}

inline double determinant(const Matrix& m) {
  return m[0] * cofactor(m, 0, 0) + m[1] * cofactor(m, 0, 1) + m[2] * cofactor(m, 0, 2);
}

// Not finite if there is none.
inline Matrix inverse(const Matrix& m) {
  Matrix result{};
  for (int index = 0; index < 9; ++index) {
    result[index] = cofactor(m, index % 3, index / 3) / determinant(m);
  }
  return result;
}

}  // namespace cudavision::calibration
