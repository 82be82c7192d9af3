#include "analytics/sightings.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace cudavision {
namespace {

// A rider and a bicycle overlap by less.
constexpr float kDoubleOverlap = 0.7F;
// Up to here a float holds every pixel.
constexpr int kFurthestPixel = 1 << 23;

bool can_be_followed(const Box& box) {
  return !box.is_empty() && std::min(box.left, box.top) >= -kFurthestPixel &&
         std::max(box.right, box.bottom) <= kFurthestPixel;
}

float centre_of(const Sightings::Entry& entry) { return entry.place[0]; }

}  // namespace

Sightings::Sightings(std::span<const FoundBox> given, double threshold) {
  entries_.reserve(given.size());
  for (const FoundBox& one : given) {
    if (can_be_followed(one.box)) {
      // Confidences have been floats on their way here, so 0.7 may have become a little less.
      const float confidence =
          one.confidence >= 0 ? static_cast<float>(std::min(one.confidence, 1.0)) : 1;
      const bool is_weak = one.is_weak || confidence < static_cast<float>(threshold);
      entries_.push_back({place_of(one.box), confidence, is_weak ? Role::kWeak : Role::kStrong,
                          false, static_cast<int>(&one - given.data()), &one});
    }
  }
  std::ranges::sort(entries_, {}, centre_of);
  find_doubles();
}

std::span<Sightings::Entry> Sightings::between(float left, float right) {
  const auto first = std::ranges::lower_bound(entries_, left, {}, centre_of);
  return {first, std::ranges::upper_bound(first, entries_.end(), right, {}, centre_of)};
}

void Sightings::find_doubles() {
  const auto rank = [](const Entry& entry) {
    return std::tuple(!entry.given->is_weak, entry.confidence, -entry.index);
  };
  for (auto one = entries_.begin(); one != entries_.end(); ++one) {
    // Boxes whose centres are further apart cannot overlap that much.
    const float share = (1 / kDoubleOverlap - 1) / 2;
    const float right = one->place[0] + share * one->place[2];
    for (auto other = one + 1; other != entries_.end() && other->place[0] <= right; ++other) {
      if (std::abs(other->place[1] - one->place[1]) <= share * one->place[3] &&
          overlap_of(one->given->box, other->given->box) > kDoubleOverlap) {
        (rank(*one) < rank(*other) ? one : other)->role = Role::kDouble;
      }
    }
  }
}

}  // namespace cudavision
