// A map that does not change, packed as a polynomial for each patch of pixels.
//
// That takes a third of a byte a pixel, and a GPU gets a source from it in a few float
// instructions, whatever the map and the frame's size.
#pragma once

#include <array>

#include "gather/gather.h"
#include "gather/guide.h"

namespace cudavision {

struct alignas(16) MapPatch {
  static constexpr int kWidth = 32;
  static constexpr int kHeight = kGuideRows;
  static constexpr int kPowersAcross = 5;
  static constexpr int kPowersDown = 4;

  // NOLINTNEXTLINE(performance-enum-size): it fills a word of the patch
  enum class Kind : int {
    kRough,     // no polynomial is close enough to the map
    kNearEdge,  // some sources may lack a neighbour
    kInside,
  };

  // By the powers of the distances from the patch's middle: down, and then across.
  std::array<std::array<Point<float>, kPowersAcross>, kPowersDown> terms{};
  Point<int> origin{};
  Kind kind = Kind::kRough;
  int unused = 0;  // so that every byte is defined
};

class PatchColumn {
 public:
  CUDAVISION_PORTABLE PatchColumn(const MapPatch& patch, int column)
      : origin(patch.origin),
        is_close(patch.kind != MapPatch::Kind::kRough),
        is_inside(patch.kind == MapPatch::Kind::kInside) {
    const float across = static_cast<float>(column) - (MapPatch::kWidth - 1) / 2.F;
    for (int down = 0; down < MapPatch::kPowersDown; ++down) {
      Point<float> sum = patch.terms[down].back();
      for (int power = MapPatch::kPowersAcross - 2; power >= 0; --power) {
        const Point<float> term = patch.terms[down][power];
        sum = {sum.x * across + term.x, sum.y * across + term.y};
      }
      terms_[down] = sum;
    }
  }

  // Rows at the same distance from the middle share the even and the odd part.
  [[nodiscard]] CUDAVISION_PORTABLE Point<float> at(int row) const {
    const float down = static_cast<float>(row) - (MapPatch::kHeight - 1) / 2.F;
    const auto along = [&](float Point<float>::* axis) {
      const float even = terms_[0].*axis + down * down * terms_[2].*axis;
      const float odd = terms_[1].*axis + down * down * terms_[3].*axis;
      return even + down * odd;
    };
    return {along(&Point<float>::x), along(&Point<float>::y)};
  }

  CUDAVISION_PORTABLE static bool stays(int /*row*/) { return false; }

  static constexpr bool kTouchesEdges = false;
  Point<int> origin;
  bool is_close;
  bool is_inside;

 private:
  std::array<Point<float>, MapPatch::kPowersDown> terms_{};
};

// The patches of one plane, row by row.
class PatchGuide {
 public:
  PatchGuide() = default;
  PatchGuide(const MapPatch* patches, const Plane& plane, float error)
      : error(error), patches_(patches), across_(divide_up(plane.width, MapPatch::kWidth)) {}

  static int count_for(const Plane& plane) {
    return divide_up(plane.width, MapPatch::kWidth) * divide_up(plane.height, MapPatch::kHeight);
  }

  [[nodiscard]] CUDAVISION_PORTABLE bool is_used() const { return patches_ != nullptr; }

  [[nodiscard]] CUDAVISION_PORTABLE PatchColumn column(unsigned x, unsigned top) const {
    const MapPatch patch = patches_[top / MapPatch::kHeight * across_ + x / MapPatch::kWidth];
    return {patch, static_cast<int>(x % MapPatch::kWidth)};
  }

  float error = 0;

 private:
  const MapPatch* patches_ = nullptr;
  int across_ = 0;
};

// The sources of a patch's pixels, row by row.
struct PatchSources {
  using Axis = std::array<std::array<double, MapPatch::kWidth>, MapPatch::kHeight>;
  Axis x;
  Axis y;
};

// Every source is compared with the polynomial. The patch is rough unless the errors along the two
// axes add up to less than `error`, or all its sources lie outside `in`, where they read alike.
MapPatch fit_patch(const PatchSources& sources, const Plane& in, float error);

}  // namespace cudavision
