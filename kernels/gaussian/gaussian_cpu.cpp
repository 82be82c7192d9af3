#include <algorithm>
#include <array>

#include "core/parallel.h"
#include "core/real_row.h"
#include "gaussian/gaussian.h"

namespace cudavision::cpu {
namespace {

constexpr int kStripSamples = 2048;  // keeps a strip's floats in the first-level cache
constexpr int kHaloSamples = 4 * GaussianTaps::kMaxRadius;

// sums[i] becomes the weighted sum of line(distance)[i] over the kernel. Each sweep adds two pairs
// of taps, because loading and storing `sums` costs as much as the arithmetic.
template <class Line>
void weigh_lines(const GaussianTaps& taps, const Line& line, int count, float* __restrict sums) {
  const auto sweep = [&](int near, const auto& so_far) {
    // Past the radius, a line in reach has no weight.
    const auto weight = [&](int distance) {
      return distance <= taps.radius ? taps.weights[distance] : 0;
    };
    const auto within = [&](int distance) {
      return line(clamped(distance, -taps.radius, taps.radius));
    };
    const float near_weight = weight(near);
    const float far_weight = weight(near + 1);
    const auto near_before = within(-near);
    const auto near_after = within(near);
    const auto far_before = within(-near - 1);
    const auto far_after = within(near + 1);
    for (int i = 0; i < count; ++i) {
      sums[i] = so_far(i) + near_weight * (near_before[i] + near_after[i]) +
                far_weight * (far_before[i] + far_after[i]);
    }
  };
  sweep(1, [centre = line(0), weight = taps.weights[0]](int i) { return weight * centre[i]; });
  for (int near = 3; near <= taps.radius; near += 2) {
    sweep(near, [=](int i) { return sums[i]; });
  }
}

// Blurs the pixels begin..end of row y: down the columns into floats, then along those.
template <class FlatLayout>
void blur_strip(const Plane& in, const Plane& out, const PlaneBlur& blur, int y, int begin,
                int end) {
  alignas(32) std::array<float, kStripSamples + 2 * kHaloSamples> columns;
  alignas(32) std::array<float, kStripSamples> sums;
  const int channels = in.channels;
  const int radius = blur.horizontal.radius;
  const auto column = [&](int x) { return columns.data() + (x - begin + radius) * channels; };

  const int first = std::max(begin - radius, 0);
  const int last = std::min(end + radius, in.width);
  weigh_lines(
      blur.vertical,
      [&](int distance) {
        return FlatLayout::row(in, inside(y + distance, in.height, blur.border))
            .from(first * channels);
      },
      (last - first) * channels, column(first));

  const auto extend = [&](int from, int to) {
    for (int x = from; x < to; ++x) {
      std::copy_n(column(inside(x, in.width, blur.border)), channels, column(x));
    }
  };
  extend(begin - radius, first);
  extend(last, end + radius);

  const int count = (end - begin) * channels;
  weigh_lines(
      blur.horizontal, [&](int distance) { return column(begin + distance); }, count, sums.data());
  const auto target = FlatLayout::row(out, y).from(begin * channels);
  for (int i = 0; i < count; ++i) {
    target.set_nearest(i, sums[i]);
  }
}

}  // namespace

void blur_plane(const Plane& in, const Plane& out, const PlaneBlur& blur) {
  const int strip = kStripSamples / in.channels;
  const int work_per_row = in.row_samples() * (blur.vertical.radius + 1);
  const auto run = [&]<class FlatLayout>(FlatLayout /*layout*/) {
    for_each_band(in.height, work_per_row, [&](int begin, int end) {
      // Strip by strip, so that the rows under a tall kernel stay in the cache.
      for (int x = 0; x < in.width; x += strip) {
        for (int y = begin; y < end; ++y) {
          blur_strip<FlatLayout>(in, out, blur, y, x, std::min(x + strip, in.width));
        }
      }
    });
  };
  with_samples(in, blur.samples, run);
}

}  // namespace cudavision::cpu
