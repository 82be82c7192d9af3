// Where a box is going: a Kalman filter in continuous time. Its noise is in units of the box's own
// size, so it depends neither on the frame rate nor on the resolution.
#pragma once

#include <array>

#include "core/geometry.h"

namespace cudavision {

// The x and y of a box's centre, its width and its height.
using Place = std::array<float, 4>;

Place place_of(const Box& box);
Box box_at(const Place& place);  // never empty

// How well a detector's box fits a Motion, as a log-likelihood. Its tails are heavy (Student's t),
// because a box jumps when a part of its object is hidden.
class Expectation {
 public:
  // `bar` is the log-likelihood that a box must beat.
  Expectation(const Place& mean, const Place& variance, float bar);

  // By how much it beats the bar, or 0.
  [[nodiscard]] float gain(const Place& seen) const;
  // No box with its centre outside this has a gain.
  [[nodiscard]] Box reach() const;

 private:
  Place mean_;
  Place weight_{};
  float most_misfit_;
};

class Motion {
 public:
  Motion(const Place& seen, float confidence);

  void advance(float seconds);
  void correct(const Place& seen, float confidence);
  // The whole picture has moved.
  void shift(Point<float> by);
  // The frames have changed their size.
  void scale(Point<float> by);

  // Where it will be that much later.
  [[nodiscard]] Place place(float seconds = 0) const;
  [[nodiscard]] Expectation expect(float confidence, float bar) const;

 private:
  // The four numbers of a Place move independently, so each has a filter with two states.
  struct Axis {
    float value;
    float speed;
    float variance;
    float covariance;
    float speed_variance;

    void advance(float seconds, float wander, float acceleration, float memory);
    void correct(float seen, float noise);
  };

  std::array<Axis, 4> axes_{};
};

}  // namespace cudavision
