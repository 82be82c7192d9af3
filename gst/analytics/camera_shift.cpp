#include "analytics/camera_shift.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace cudavision {
namespace {

// More would only take longer.
constexpr std::size_t kMostWitnesses = 24;
// What a box may differ by and still be the same object, in its own sizes.
constexpr float kMostShift = 2;
constexpr float kMostResize = 0.2F;
constexpr float kDisagreement = 6;

const Place* most_alike(const Place& box, std::span<const Place> seen) {
  const float per_way = 1 / (kMostShift * std::sqrt(box[2] * box[3]));
  const Place weight{per_way, per_way, 1 / (kMostResize * box[2]), 1 / (kMostResize * box[3])};
  const Place* best = nullptr;
  float least = 1;
  for (const Place& other : seen) {
    float distance = 0;
    for (int axis = 0; axis < 4; ++axis) {
      const float apart = (other[axis] - box[axis]) * weight[axis];
      distance += apart * apart;
    }
    if (distance < least) {
      least = distance;
      best = &other;
    }
  }
  return best;
}

float median_of(std::vector<float>& values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

float common_part(std::vector<float>& ways) {
  if (ways.size() < 3) {
    return 0;
  }
  const float median = median_of(ways);
  std::ranges::for_each(ways, [&](float& way) { way = std::abs(way - median); });
  const float spread = median_of(ways);
  const float doubt = kDisagreement * spread * spread / static_cast<float>(ways.size() - 2);
  return doubt > 0 ? median * (median * median / (median * median + doubt)) : median;
}

}  // namespace

Point<float> camera_shift(std::span<const Place> expected, std::span<const Place> seen) {
  std::vector<float> across;
  std::vector<float> down;
  const std::size_t witnesses = std::min(expected.size(), kMostWitnesses);
  for (std::size_t witness = 0; witness < witnesses; ++witness) {
    const Place& box = expected[witness * expected.size() / witnesses];
    if (const Place* found = most_alike(box, seen)) {
      across.push_back((*found)[0] - box[0]);
      down.push_back((*found)[1] - box[1]);
    }
  }
  return {common_part(across), common_part(down)};
}

}  // namespace cudavision
