// For the CPU, a stretch of one row of a smooth map, as the polynomial through five of its sources.
//
// Across a large frame, float cannot hold a position finely enough, and double is slow. An arc
// needs double for only a few pixels. It counts from a pixel nearby, so float does for the rest.
#pragma once

#include <array>

#include "gather/gather.h"

namespace cudavision {

template <class Map>
inline constexpr bool kTakesArcs =
    std::is_same_v<decltype(std::declval<Map>().source(0, 0)), Point<double>>;

class Arc {
 public:
  // Five knots, and three probes between them.
  static constexpr int kSamples = 8;
  using Samples = std::array<Point<double>, kSamples>;

  // Within a stretch of `count` pixels, a multiple of 8.
  static int pixel_of(int sample, int count) {
    constexpr int kEighths = 0x73186420;  // a digit each, from the right
    return count / 8 * (kEighths >> (4 * sample) & 0xF);
  }

  // Arc{} is not close.
  Arc() = default;

  Arc(const Samples& samples, int x, int count, const Plane& in, float tolerance)
      : across_(samples, &Point<double>::x, in.width),
        down_(samples, &Point<double>::y, in.height),
        middle_(x + count / 2),
        knots_per_pixel_(4 / static_cast<float>(count)),
        is_close_(across_.error(samples, &Point<double>::x) < tolerance &&
                  down_.error(samples, &Point<double>::y) < tolerance) {}

  // Whether it may stand in for the map.
  [[nodiscard]] bool is_close() const { return is_close_; }

  // The part of the plane whose first pixel source() counts from.
  template <class Sample>
  [[nodiscard]] Plane window_on(Plane in) const {
    in.data = in.samples<Sample>(down_.origin).address(across_.origin * in.channels);
    in.width -= across_.origin;
    in.height -= down_.origin;
    return in;
  }

  [[nodiscard]] Point<float> source(int x, int /*y*/) const {
    const float t = static_cast<float>(x - middle_) * knots_per_pixel_;
    return {across_.at(t), down_.at(t)};
  }

 private:
  using Axis = double Point<double>::*;

  // The knots are at t = -2, -1, 0, 1 and 2.
  struct Quartic {
    Quartic() = default;
    Quartic(const Samples& samples, Axis axis, int size) {
      const auto knot = [&](int t) { return samples[t + 2].*axis; };
      const auto odd = [&](int t) { return (knot(t) - knot(-t)) / 2; };
      const auto even = [&](int t) { return (knot(t) + knot(-t)) / 2 - knot(0); };
      const double least = smaller(smaller(knot(-2), knot(2)), knot(0));
      origin = least > 1 ? static_cast<int>(smaller<double>(least, size)) - 1 : 0;
      const double third = (odd(2) - 2 * odd(1)) * (1.0 / 6);
      const double fourth = (even(2) - 4 * even(1)) * (1.0 / 12);
      terms = {static_cast<float>(knot(0) - origin), static_cast<float>(odd(1) - third),
               static_cast<float>(even(1) - fourth), static_cast<float>(third),
               static_cast<float>(fourth)};
    }

    [[nodiscard]] float at(float t) const {
      return terms[0] + t * (terms[1] + t * (terms[2] + t * (terms[3] + t * terms[4])));
    }

    // With a margin for the pixels between the probes, and for rounding. NaN if any sample is.
    [[nodiscard]] float error(const Samples& samples, Axis axis) const {
      const auto miss = [&](int sample, float t) {
        return fabsf(at(t) - static_cast<float>(samples[sample].*axis - origin));
      };
      return 2 * (miss(5, -1.5F) + miss(6, -0.5F) + miss(7, 1.5F)) + 5e-7F * fabsf(terms[0]);
    }

    std::array<float, 5> terms;
    int origin;
  };

  Quartic across_;
  Quartic down_;
  int middle_;
  float knots_per_pixel_;
  bool is_close_;
};

}  // namespace cudavision
