#include <array>
#include <vector>

#include "convolve/convolve.h"
#include "core/parallel.h"
#include "core/real_row.h"

namespace cudavision::cpu {
namespace {

template <class Body>
void with_samples(const Plane& plane, SampleKind kind, const Body& body) {
  kind == SampleKind::kLevels ? with_flat_layout(plane, body) : with_real_layout(plane, kind, body);
}

std::vector<float> sums_of(const Plane& in, const PlaneConvolution& plan,
                           const Convolution& convolution) {
  std::vector<float> sums(std::size_t{1} * in.row_samples() * in.height);
  const Weights& weights = plan.weights;
  with_samples(in, convolution.samples, [&]<class FlatLayout>(FlatLayout /*layout*/) {
    for_each_task(in.height, in.row_samples() * weights.width, [&](int y) {
      for (int index = 0; index < in.row_samples(); ++index) {
        double sum = plan.bias;
        for (int dy = 0; dy < weights.height; ++dy) {
          const auto row = FlatLayout::row(
              in, inside(y + dy - weights.height / 2, in.height, convolution.border));
          for (int dx = 0; dx < weights.width; ++dx) {
            const int x =
                inside(index / in.channels + dx - weights.width / 2, in.width, convolution.border);
            sum += weights.at(dx, dy) * row[x * in.channels + index % in.channels];
          }
        }
        sums[std::size_t{1} * y * in.row_samples() + index] = static_cast<float>(sum);
      }
    });
  });
  return sums;
}

}  // namespace

void convolve(const Image& in, const Image& out, const Convolution& convolution) {
  std::array<std::vector<float>, kMaxPlanes> sums;
  for (int index = 0; index < in.plane_count(); ++index) {
    sums.at(index) = sums_of(in.plane(index), convolution.planes.at(index), convolution);
  }
  const auto at = [&](int component, int x, int y) -> float& {
    const auto [index, channel] = in.format().components.at(component);
    const Plane& plane = in.plane(index);
    return sums.at(index)[(y * plane.width + x) * plane.channels + channel];
  };
  if (convolution.gamut) {
    const Plane& chroma = in.plane(1);
    for (int y = 0; y < chroma.height; ++y) {
      for (int x = 0; x < chroma.width; ++x) {
        Gamut::Block block(*convolution.gamut, at(1, x, y), at(2, x, y));
        std::vector<std::pair<float*, float>> lumas;
        for (int dy = 0; dy < 1 << chroma.shift_y; ++dy) {
          for (int dx = 0; dx < 1 << chroma.shift_x; ++dx) {
            float& luma = at(0, smaller((x << chroma.shift_x) + dx, in.width() - 1),
                             smaller((y << chroma.shift_y) + dy, in.height() - 1));
            lumas.emplace_back(&luma, block.clamp_luma(luma));
          }
        }
        for (const auto [place, value] : lumas) {
          *place = value;
        }
        at(1, x, y) = block.u();
        at(2, x, y) = block.v();
      }
    }
  }
  for (int index = 0; index < in.plane_count(); ++index) {
    const Plane& plane = out.plane(index);
    const PlaneConvolution& plan = convolution.planes.at(index);
    with_samples(plane, convolution.samples, [&]<class FlatLayout>(FlatLayout /*layout*/) {
      for (int y = 0; y < plane.height; ++y) {
        for (int x = 0; x < plane.row_samples(); ++x) {
          const float sum = sums.at(index)[std::size_t{1} * y * plane.row_samples() + x];
          FlatLayout::row(plane, y).set_nearest(
              x, plane.channels == 4 && x % 4 == 3 ? FlatLayout::row(in.plane(index), y)[x]
                 : convolution.gamut               ? sum
                                                   : clamped(sum, plan.low, plan.high));
        }
      }
    });
  }
}

}  // namespace cudavision::cpu
