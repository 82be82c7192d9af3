#include "gather/map_patch.h"

#include <cmath>
#include <numeric>

#include "core/parallel.h"

namespace cudavision {
namespace {

template <int kRows, int kColumns>
using Grid = std::array<std::array<double, kColumns>, kRows>;

constexpr double from_middle(int index, int count) { return index - (count - 1) / 2.0; }

// What each of kCount evenly spaced values adds to each term of the polynomial that fits them by
// least squares. That also evens out the rounding in a map of floats.
template <int kPowers, int kCount>
constexpr Grid<kPowers, kCount> least_squares() {
  Grid<kPowers, kCount> weights{};
  // The orthogonal polynomials of those places, by Gram's recurrence.
  Grid<kPowers, kPowers> basis{{{1}, {0, 1}}};
  for (int degree = 0; degree < kPowers; ++degree) {
    if (degree >= 2) {
      const double square = (degree - 1) * (degree - 1);
      const double share = square * (kCount * kCount - square) / (4 * (4 * square - 1));
      for (int power = 0; power < kPowers; ++power) {
        basis[degree][power] =
            (power > 0 ? basis[degree - 1][power - 1] : 0) - share * basis[degree - 2][power];
      }
    }
    std::array<double, kCount> values{};
    for (int index = 0; index < kCount; ++index) {
      for (int power = degree; power >= 0; --power) {
        values[index] = values[index] * from_middle(index, kCount) + basis[degree][power];
      }
    }
    const double norm = std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
    for (int power = 0; power <= degree; ++power) {
      for (int index = 0; index < kCount; ++index) {
        weights[power][index] += basis[degree][power] * values[index] / norm;
      }
    }
  }
  return weights;
}

bool is_all_outside(const PatchSources& sources, const Plane& in) {
  for (int row = 0; row < MapPatch::kHeight; ++row) {
    for (int column = 0; column < MapPatch::kWidth; ++column) {
      const Point<double> source{sources.x[row][column], sources.y[row][column]};
      if (source.x > -1 && source.x < in.width && source.y > -1 && source.y < in.height) {
        return false;
      }
    }
  }
  return true;
}

// One axis of a patch's sources.
struct Fit {
  Grid<MapPatch::kPowersDown, MapPatch::kPowersAcross> terms{};
  double reach = 0;  // no value is further than this from the first term
};

Fit fit_axis(const PatchSources::Axis& values) {
  static constexpr auto kDown = least_squares<MapPatch::kPowersDown, MapPatch::kHeight>();
  static constexpr auto kAcross = least_squares<MapPatch::kPowersAcross, MapPatch::kWidth>();
  Fit fit;
  double farthest_down = 1;
  for (int down = 0; down < MapPatch::kPowersDown; ++down) {
    std::array<double, MapPatch::kWidth> of_column{};
    for (int row = 0; row < MapPatch::kHeight; ++row) {
      for (int column = 0; column < MapPatch::kWidth; ++column) {
        of_column[column] += kDown[down][row] * values[row][column];
      }
    }
    double farthest = farthest_down;
    for (int across = 0; across < MapPatch::kPowersAcross; ++across) {
      fit.terms[down][across] =
          std::transform_reduce(of_column.begin(), of_column.end(), kAcross[across].begin(), 0.0);
      fit.reach += down + across > 0 ? farthest * std::abs(fit.terms[down][across]) : 0;
      farthest *= -from_middle(0, MapPatch::kWidth);
    }
    farthest_down *= -from_middle(0, MapPatch::kHeight);
  }
  return fit;
}

bool is_within(const MapPatch& patch, const PatchSources& sources, double error) {
  int misses = 0;
  for (int column = 0; column < MapPatch::kWidth; ++column) {
    const PatchColumn ours(patch, column);
#pragma GCC unroll 32  // so that the loop around it vectorises
    for (int row = 0; row < MapPatch::kHeight; ++row) {
      const double miss = std::abs(sources.x[row][column] - patch.origin.x - ours.at(row).x) +
                          std::abs(sources.y[row][column] - patch.origin.y - ours.at(row).y);
      misses += miss < error ? 0 : 1;
    }
  }
  return misses == 0;
}

MapPatch fitted(const PatchSources& sources, const Plane& in, float error) {
  MapPatch patch;
  if (is_all_outside(sources, in)) {
    patch.terms[0][0] = {-2, -2};
    patch.kind = MapPatch::Kind::kNearEdge;
    return patch;
  }
  Fit x = fit_axis(sources.x);
  Fit y = fit_axis(sources.y);
  // A GPU may round the polynomial otherwise than we do here.
  const double rounding = 4e-7 * (x.reach + y.reach + 2);
  if (!(rounding < error)) {  // also for NaN
    return {};
  }
  const Point<double> middle{x.terms[0][0], y.terms[0][0]};
  const auto is_inside = [=](double position, double reach, int size) {
    return position - reach > 0.01 && position + reach < size - 1.51;  // even when it is rounded
  };
  patch.kind = is_inside(middle.x, x.reach, in.width) && is_inside(middle.y, y.reach, in.height)
                   ? MapPatch::Kind::kInside
                   : MapPatch::Kind::kNearEdge;
  patch.origin = {static_cast<int>(clamped<double>(middle.x - x.reach - 1, 0, in.width - 1)),
                  static_cast<int>(clamped<double>(middle.y - y.reach - 1, 0, in.height - 1))};
  x.terms[0][0] -= patch.origin.x;
  y.terms[0][0] -= patch.origin.y;
  for (int down = 0; down < MapPatch::kPowersDown; ++down) {
    for (int across = 0; across < MapPatch::kPowersAcross; ++across) {
      patch.terms[down][across] = {static_cast<float>(x.terms[down][across]),
                                   static_cast<float>(y.terms[down][across])};
    }
  }
  return is_within(patch, sources, error - rounding) ? patch : MapPatch{};
}

}  // namespace

MapPatch fit_patch(const PatchSources& sources, const Plane& in, float error) {
  MapPatch patch;
  cpu::on_this_thread(0, 1, [&](int /*row*/) { patch = fitted(sources, in, error); });
  return patch;
}

}  // namespace cudavision
