#include "analytics/motion.h"

#include <algorithm>
#include <cmath>

namespace cudavision {
namespace {

// Standard deviations, in sizes of the box and in seconds.
constexpr float kCentreNoise = 0.04F;  // of a detector that is sure
constexpr float kSizeNoise = 0.06F;
constexpr float kDoubtNoise = 2;  // how many times that a confidence of 0 adds
constexpr float kWander = 0.1F;   // movement that does not last, as of arms and legs
constexpr float kAcceleration = 0.25F;
constexpr float kTurning = 0.3F;  // further acceleration, as a share of the speed
constexpr float kSizeAcceleration = 0.1F;
constexpr float kFirstSpeed = 2;
constexpr float kFirstGrowth = 0.2F;
constexpr float kShiftNoise = 0.3F;  // as a share of the shift

// How many seconds a speed lasts.
constexpr float kSpeedMemory = 5;
constexpr float kGrowthMemory = 1;

// The deviations past which a box is an outlier.
constexpr float kOutlier = 2.5F;

float squared(float value) { return value * value; }

// The length that an axis is measured in.
float side_of(const Place& place, int axis) { return place[2 + axis % 2]; }

float noise_variance(const Place& place, int axis, float confidence) {
  const float share = (axis < 2 ? kCentreNoise : kSizeNoise) * (1 + kDoubtNoise * (1 - confidence));
  return squared(share * side_of(place, axis)) + 0.25F;  // boxes come in whole pixels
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

// With three degrees of freedom, an axis has the density (1 + d² / 3)^-2 / deviation. The misfit is
// the product of the axes' brackets, so most boxes are turned away without a logarithm.
Expectation::Expectation(const Place& mean, const Place& variance, float bar) : mean_(mean) {
  float spread = 1;
  for (int axis = 0; axis < 4; ++axis) {
    weight_[axis] = 1 / (3 * variance[axis]);
    spread *= variance[axis] / squared(side_of(mean, axis));
  }
  most_misfit_ = std::exp(-bar / 2) / std::sqrt(std::sqrt(spread));
}

float Expectation::gain(const Place& seen) const {
  float misfit = 1;
  for (int axis = 0; axis < 4; ++axis) {
    misfit *= 1 + squared(seen[axis] - mean_[axis]) * weight_[axis];
  }
  return misfit < most_misfit_ ? 2 * std::log(most_misfit_ / misfit) : 0;
}

float Expectation::reach(int axis) const {
  return std::sqrt(std::max(0.0F, most_misfit_ - 1) / weight_[axis]);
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
  // An outlier is the detector's slip or the object's jump, and says little about the speed.
  const float excess = std::max(0.0F, squared(error / kOutlier) - variance - noise);
  const float total = variance + noise + excess;
  variance += excess / 2;
  const float trust = variance / total;
  value += trust * error;
  speed += covariance / total * error;
  speed_variance = std::max(0.0F, speed_variance - covariance / total * covariance);
  covariance *= 1 - trust;
  variance *= 1 - trust;
}

Motion::Motion(const Place& seen, float confidence) {
  for (int axis = 0; axis < 4; ++axis) {
    axes_[axis] = {
        seen[axis], 0, noise_variance(seen, axis, confidence), 0,
        axis < 2 ? squared(kFirstSpeed) * seen[2] * seen[3] : squared(kFirstGrowth * seen[axis])};
  }
}

void Motion::advance(float seconds) {
  const Place now = place();
  const float size = std::sqrt(now[2] * now[3]);
  for (int axis = 0; axis < 2; ++axis) {
    Axis& centre = axes_[axis];
    centre.advance(seconds, kWander * size,
                   kAcceleration * size + kTurning * std::abs(centre.speed), kSpeedMemory);
    const float side = side_of(now, axis);
    axes_[axis + 2].advance(seconds, kWander * side, kSizeAcceleration * side, kGrowthMemory);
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
