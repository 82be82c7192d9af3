#include "analytics/motion.h"

#include <algorithm>
#include <cmath>

namespace cudavision {
namespace {

// Standard deviations, in sizes of the box and in seconds. They were fitted to pedestrians at 5 to
// 30 frames a second, and HOTA changes little within a factor of 1.5.
constexpr float kCentreNoise = 0.07F;  // of a detector that is sure
constexpr float kSizeNoise = 0.11F;
constexpr float kDoubtNoise = 7;  // times those, for each unit of confidence under kSure
constexpr float kWander = 0.15F;  // movement that does not last, as of arms and legs
constexpr float kAcceleration = 0.25F;
constexpr float kTurning = 0.2F;  // further acceleration, as a share of the speed
constexpr float kSizeAcceleration = 0.2F;
constexpr float kFirstSpeed = 3;
constexpr float kFirstGrowth = 0.1F;
constexpr float kShiftNoise = 0.5F;  // as a share of the shift

// Detectors differ too much in what a higher confidence means.
constexpr float kSure = 0.9F;

// How many seconds a speed lasts.
constexpr float kSpeedMemory = 10;
constexpr float kGrowthMemory = 2;

// The deviations past which a box shows that the filter is too sure of itself.
constexpr float kOutlier = 5;

float squared(float value) { return value * value; }

// The shorter side. A tall object's top and bottom are found as exactly as its left and right.
float size_of(const Place& place) { return std::min(place[2], place[3]); }

float noise_variance(const Place& place, int axis, float confidence) {
  const float share = (axis < 2 ? kCentreNoise : kSizeNoise) *
                      (1 + kDoubtNoise * std::max(0.0F, kSure - confidence));
  return squared(share * size_of(place)) + 0.25F;  // boxes come in whole pixels
}

// The way that a speed covers, in seconds at its first value.
float fading(float seconds, float memory) { return seconds * memory / (memory + seconds); }

}  // namespace

Place place_of(const Box& box) {
  const auto width = static_cast<float>(box.width());
  const auto height = static_cast<float>(box.height());
  return {static_cast<float>(box.left) + width / 2, static_cast<float>(box.top) + height / 2, width,
          height};
}

Box box_at(const Place& place) {
  const auto pixel = [](float at) {
    return static_cast<int>(std::floor(std::clamp(at, -1e8F, 1e8F) + 0.5F));
  };
  const int left = pixel(place[0] - place[2] / 2);
  const int top = pixel(place[1] - place[3] / 2);
  return {left, top, std::max(left + 1, pixel(place[0] + place[2] / 2)),
          std::max(top + 1, pixel(place[1] + place[3] / 2))};
}

// The centre, the width and the height each have a density of (1 + d² / 3)^-2 for d deviations. The
// misfit is the product of those brackets, so most boxes are turned away without a logarithm.
Expectation::Expectation(const Place& mean, const Place& variance, float bar) : mean_(mean) {
  float spread = 1;
  for (int axis = 0; axis < 4; ++axis) {
    weight_[axis] = 1 / (3 * variance[axis]);
    spread *= variance[axis] / squared(size_of(mean));
  }
  most_misfit_ = std::exp(-bar / 2) / std::sqrt(std::sqrt(spread));
}

float Expectation::gain(const Place& seen) const {
  const auto off = [&](int axis) { return squared(seen[axis] - mean_[axis]) * weight_[axis]; };
  const float misfit = (1 + off(0) + off(1)) * (1 + off(2)) * (1 + off(3));
  return misfit < most_misfit_ ? 2 * std::log(most_misfit_ / misfit) : 0;
}

Box Expectation::reach() const {
  const auto side = [&](int axis) {
    return 2 * std::sqrt(std::max(0.0F, most_misfit_ - 1) / weight_[axis]) + 1;
  };
  return box_at({mean_[0], mean_[1], side(0), side(1)});
}

void Motion::Axis::advance(float seconds, float wander, float acceleration, float memory) {
  const float way = fading(seconds, memory);
  const float kept = memory / (memory + seconds);
  const float gained = squared(acceleration) * seconds;
  value += speed * way;
  speed *= kept;
  variance += way * (2 * covariance + way * speed_variance) + squared(wander) * seconds +
              gained * squared(seconds) / 3;
  covariance = kept * (covariance + way * speed_variance) + gained * seconds / 2;
  speed_variance = squared(kept) * speed_variance + gained;
}

void Motion::Axis::correct(float seen, float noise) {
  const float error = seen - value;
  if (const float doubt = (squared(error / kOutlier) - noise) / variance; doubt > 1) {
    variance *= doubt;
    covariance *= doubt;
    speed_variance *= doubt;
  }
  const float total = variance + noise;
  const float trust = variance / total;
  value += trust * error;
  speed += covariance / total * error;
  speed_variance = std::max(0.0F, speed_variance - covariance / total * covariance);
  covariance *= 1 - trust;
  variance *= 1 - trust;
}

Motion::Motion(const Place& seen, float confidence) {
  for (int axis = 0; axis < 4; ++axis) {
    axes_[axis] = {seen[axis], 0, noise_variance(seen, axis, confidence), 0,
                   squared(axis < 2 ? kFirstSpeed * size_of(seen) : kFirstGrowth * seen[axis])};
  }
}

void Motion::advance(float seconds) {
  const Place now = place();
  const float size = size_of(now);
  for (int axis = 0; axis < 2; ++axis) {
    Axis& centre = axes_[axis];
    centre.advance(seconds, kWander * size,
                   kAcceleration * size + kTurning * std::abs(centre.speed), kSpeedMemory);
    axes_[axis + 2].advance(seconds, kWander * size, kSizeAcceleration * now[axis + 2],
                            kGrowthMemory);
  }
}

void Motion::correct(const Place& seen, float confidence) {
  const Place now = place();
  for (int axis = 0; axis < 4; ++axis) {
    axes_[axis].correct(seen[axis], noise_variance(now, axis, confidence));
  }
}

void Motion::shift(Point<float> by) {
  for (int axis = 0; axis < 2; ++axis) {
    const float way = axis == 0 ? by.x : by.y;
    axes_[axis].value += way;
    axes_[axis].variance += squared(kShiftNoise * way);
  }
}

void Motion::scale(Point<float> by) {
  for (int axis = 0; axis < 4; ++axis) {
    const float times = axis % 2 == 0 ? by.x : by.y;
    Axis& own = axes_[axis];
    own = {own.value * times, own.speed * times, own.variance * squared(times),
           own.covariance * squared(times), own.speed_variance * squared(times)};
  }
}

Place Motion::place(float seconds) const {
  const float way = fading(seconds, kSpeedMemory);
  const float growth = fading(seconds, kGrowthMemory);
  return {axes_[0].value + axes_[0].speed * way, axes_[1].value + axes_[1].speed * way,
          std::max(1.0F, axes_[2].value + axes_[2].speed * growth),
          std::max(1.0F, axes_[3].value + axes_[3].speed * growth)};
}

Expectation Motion::expect(float confidence, float bar) const {
  const Place mean = place();
  Place variance;
  for (int axis = 0; axis < 4; ++axis) {
    variance[axis] = axes_[axis].variance + noise_variance(mean, axis, confidence);
  }
  return {mean, variance, bar};
}

}  // namespace cudavision
