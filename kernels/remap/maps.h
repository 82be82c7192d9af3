// A lens and a table as maps for the gather loops. On a subsampled plane, a sample lies in the
// middle of its pixels, so that flips and turns by right angles move chroma as exactly as luma.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "remap/remap.h"

namespace cudavision {

// atan(t) / t for t up to tan(pi / 16), from t squared.
template <class Real, int kTerm = 0>
CUDAVISION_PORTABLE Real arctangent_series(Real t_squared) {
  constexpr int kTermsForFullPrecision = sizeof(Real) == sizeof(float) ? 5 : 11;
  constexpr auto kCoefficient = static_cast<Real>(1.0 / (2 * kTerm + 1));
  if constexpr (kTerm + 1 == kTermsForFullPrecision) {
    return kCoefficient;
  } else {
    return kCoefficient - t_squared * arctangent_series<Real, kTerm + 1>(t_squared);
  }
}

template <class Real, LensModel kModel>
class LensMap {
 public:
  // For a plane with one sample to `step` pixels.
  LensMap(const Lens& lens, Point<double> step) {
    const Point<double> offset{(step.x - 1) / 2, (step.y - 1) / 2};
    for (int index = 0; index < 3; ++index) {
      const double* row = &lens.ray_from_pixel.at(3 * index);
      ray_.at(index) = {static_cast<Real>(row[0] * step.x), static_cast<Real>(row[1] * step.y),
                        static_cast<Real>(row[0] * offset.x + row[1] * offset.y + row[2])};
    }
    std::ranges::transform(lens.coefficients, k_.begin(),
                           [](double k) { return static_cast<Real>(k); });
    focal_length_ = {static_cast<Real>(lens.focal_length.x / step.x),
                     static_cast<Real>(lens.focal_length.y / step.y)};
    principal_point_ = {static_cast<Real>((lens.principal_point.x - offset.x) / step.x),
                        static_cast<Real>((lens.principal_point.y - offset.y) / step.y)};
  }

  CUDAVISION_PORTABLE static bool moves(int /*x*/, int /*count*/, int /*y*/) { return true; }
  CUDAVISION_PORTABLE static bool is_smooth(int /*x*/, int /*count*/, int /*y*/) { return true; }

  [[nodiscard]] CUDAVISION_PORTABLE Point<Real> source(int x, int y) const {
    return source_at({static_cast<Real>(x), static_cast<Real>(y)});
  }

  [[nodiscard]] CUDAVISION_PORTABLE Point<Real> source_at(Point<Real> pixel) const {
    const auto along = [&](int axis) {
      return ray_[axis][0] * pixel.x + (ray_[axis][1] * pixel.y + ray_[axis][2]);
    };
    const Real forwards =
        along(2) > 0 ? along(2) : static_cast<Real>(std::numeric_limits<float>::quiet_NaN());
    const Point<Real> distorted = kModel == LensModel::kEquidistant
                                      ? equidistant(along(0), along(1), forwards)
                                      : radial_tangential(along(0), along(1), forwards);
    return {focal_length_.x * distorted.x + principal_point_.x,
            focal_length_.y * distorted.y + principal_point_.y};
  }

 private:
  [[nodiscard]] CUDAVISION_PORTABLE Point<Real> radial_tangential(Real x, Real y, Real z) const {
    const Real per_z = quick_reciprocal(z);
    x = x * per_z;
    y = y * per_z;
    const Real r2 = x * x + y * y;
    const Real radial = (1 + r2 * (k_[0] + r2 * (k_[1] + r2 * k_[4]))) *
                        quick_reciprocal(1 + r2 * (k_[5] + r2 * (k_[6] + r2 * k_[7])));
    const Real scale = radial + 2 * k_[2] * y + 2 * k_[3] * x;
    return {x * scale + k_[3] * r2, y * scale + k_[2] * r2};
  }

  // The angle from the axis is halved three times, after which a short series gives it. That
  // vectorises, as the library's arctangent does not, and the axis itself is no special case.
  [[nodiscard]] CUDAVISION_PORTABLE Point<Real> equidistant(Real x, Real y, Real z) const {
    const Real r2 = x * x + y * y;
    const auto halved = [=](Real depth) { return depth + quick_sqrt(r2 + depth * depth); };
    const Real per_depth = quick_reciprocal(halved(halved(halved(z))));
    const Real angle_per_r = 8 * per_depth * arctangent_series(r2 * per_depth * per_depth);
    const Real a2 = r2 * angle_per_r * angle_per_r;
    const Real scale = angle_per_r * (1 + a2 * (k_[0] + a2 * (k_[1] + a2 * (k_[2] + a2 * k_[3]))));
    return {x * scale, y * scale};
  }

  std::array<std::array<Real, 3>, 3> ray_{};
  std::array<Real, 8> k_{};
  Point<Real> focal_length_{};
  Point<Real> principal_point_{};
};

struct TableMap {
  const Point<float>* table;
  int width;

  CUDAVISION_PORTABLE static bool moves(int /*x*/, int /*count*/, int /*y*/) { return true; }

  // For a CPU, whose own prefetching stops at every page.
  void prefetch_after(int x, int count, int y) const {
    constexpr int kPerLine = 64 / sizeof(Point<float>);
    for (int i = 0; i < count; i += kPerLine) {
      __builtin_prefetch(table + y * width + x + 4 * count + i);
    }
  }

  [[nodiscard]] CUDAVISION_PORTABLE Point<float> source(int x, int y) const {
    const Point<float>& source = (table + y * width)[x];
    return {source.x, source.y};
  }
};

// For a plane that is subsampled across.
class ChromaTableMap {
 public:
  ChromaTableMap(const Point<float>* table, const Image& image, const Plane& plane)
      : pixels_{table, image.width()}, height_(image.height()), shift_y_(plane.shift_y) {}

  CUDAVISION_PORTABLE static bool moves(int /*x*/, int /*count*/, int /*y*/) { return true; }

  // A chroma sample moves by the mean of its first and last pixels' ways, or by the first's alone
  // where the map tears between them.
  [[nodiscard]] CUDAVISION_PORTABLE Point<float> source(int x, int y) const {
    constexpr float kTear = 8;
    const Point<float> first = way(2 * x, y << shift_y_);
    Point<float> last =
        way(smaller(2 * x + 1, pixels_.width - 1), smaller(((y + 1) << shift_y_) - 1, height_ - 1));
    last = fabsf(last.x - first.x) + fabsf(last.y - first.y) < kTear ? last : first;
    return {static_cast<float>(x) + (first.x + last.x) * 0.25F,
            static_cast<float>(y) + (first.y + last.y) * (shift_y_ == 0 ? 0.5F : 0.25F)};
  }

 private:
  [[nodiscard]] CUDAVISION_PORTABLE Point<float> way(int x, int y) const {
    const Point<float> from = pixels_.source(x, y);
    return {from.x - static_cast<float>(x), from.y - static_cast<float>(y)};
  }

  TableMap pixels_;
  int height_;
  int shift_y_;
};

inline Sampling black_outside(const Image& image, int plane, Interpolation interpolation) {
  Sampling sampling{
      .snap = interpolation == Interpolation::kNearest ? Snap::kToNearest : Snap::kNone,
      .repeats_edge = false,
      .tolerance = interpolation == Interpolation::kNearest ? 0 : invisible_error(image)};
  const PlaneColor black = image.color_on(plane, {});
  for (int channel = 0; channel < image.plane(plane).channels; ++channel) {
    sampling.outside |= static_cast<std::uint32_t>(black.at(channel))
                        << (8 * image.plane(plane).sample_bytes() * channel);
  }
  return sampling;
}

inline bool float_will_do_for_lens(const Image& image, Interpolation interpolation) {
  return interpolation == Interpolation::kLinear &&
         4e-7 * std::max(image.width(), image.height()) < invisible_error(image);
}

// These call gather(index, in_plane, out_plane, map, sampling) for each plane, from the last.
template <class Real, class Gather>
void for_each_lens_plane(const Image& in, const Image& out, const Lens& lens,
                         Interpolation interpolation, const Gather& gather) {
  for (int index = in.plane_count() - 1; index >= 0; --index) {
    const Plane& plane = in.plane(index);
    const Point<double> step{std::exp2(plane.shift_x), std::exp2(plane.shift_y)};
    const auto through = [&](const auto& map) {
      gather(index, plane, out.plane(index), map, black_outside(in, index, interpolation));
    };
    lens.model == LensModel::kEquidistant
        ? through(LensMap<Real, LensModel::kEquidistant>(lens, step))
        : through(LensMap<Real, LensModel::kRadialTangential>(lens, step));
  }
}

template <class Gather>
void for_each_table_plane(const Image& in, const Image& out, const Point<float>* table,
                          Interpolation interpolation, const Gather& gather) {
  for (int index = in.plane_count() - 1; index >= 0; --index) {
    const Plane& plane = in.plane(index);
    const auto through = [&](const auto& map) {
      gather(index, plane, out.plane(index), map, black_outside(in, index, interpolation));
    };
    plane.shift_x == 0 ? through(TableMap{table, in.width()})
                       : through(ChromaTableMap(table, in, plane));
  }
}

}  // namespace cudavision
