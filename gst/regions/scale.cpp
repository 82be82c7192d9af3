// Fits a region to the frame.
#include <algorithm>
#include <cmath>

#include "regions/bitmap.h"

namespace cudavision {
namespace {

struct Tap {
  int index;
  float weight;
};
using Taps = std::vector<Tap>;

Taps interpolating(double center, int size) {
  const double position = std::clamp(center - 0.5, 0.0, size - 1.0);
  const int first = static_cast<int>(position);
  const auto fraction = static_cast<float>(position - first);
  return {{first, 1 - fraction}, {std::min(first + 1, size - 1), fraction}};
}

Taps averaging(double begin, double end, int size) {
  Taps taps;
  for (int index = static_cast<int>(begin); index < end && index < size; ++index) {
    const double overlap = std::min(index + 1.0, end) - std::max<double>(index, begin);
    taps.push_back({index, static_cast<float>(overlap / (end - begin))});
  }
  return taps;
}

std::vector<Taps> taps_along_axis(int from, int to) {
  const double ratio = static_cast<double>(from) / to;
  std::vector<Taps> taps(to);
  for (int index = 0; index < to; ++index) {
    taps[index] = to > from ? interpolating((index + 0.5) * ratio, from)
                            : averaging(index * ratio, (index + 1) * ratio, from);
  }
  return taps;
}

}  // namespace

Bitmap scaled(const Bitmap& source, int width, int height) {
  const std::vector<Taps> columns = taps_along_axis(source.width, width);
  const std::vector<Taps> rows = taps_along_axis(source.height, height);
  Bitmap result(width, height);
  std::vector<float> blended(source.width);
  for (int y = 0; y < height; ++y) {
    std::ranges::fill(blended, 0.F);
    for (const Tap tap : rows[y]) {
      std::ranges::transform(blended, source.row(tap.index), blended.begin(),
                             [=](float sum, float value) { return sum + tap.weight * value; });
    }
    std::ranges::transform(columns, result.row(y).begin(), [&](const Taps& taps) {
      float sum = 0.5F;
      for (const Tap tap : taps) {
        sum += tap.weight * blended[tap.index];
      }
      return static_cast<std::uint8_t>(sum);
    });
  }
  return result;
}

}  // namespace cudavision
