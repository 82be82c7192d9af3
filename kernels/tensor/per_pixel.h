// The operations on floating-point tensors, apart from the blur. Each is a function that gives one
// pixel of the output, and one loop on each back end runs any of them.
#pragma once

#include <cuda_fp16.h>

#include <array>
#include <variant>

#include "luma/luma.h"
#include "remap/maps.h"
#include "tensor/view.h"
#include "zoomball/ball_map.h"

namespace cudavision::tensor {

using Pixel = std::array<float, 4>;

// Calls body(sample, channel) with a reference to each sample of a pixel.
template <class Body>
CUDAVISION_PORTABLE void for_each_sample(const View& view, int frame, int x, int y,
                                         const Body& body) {
  std::uint8_t* first = view.pixel(frame, x, y);
  const auto as = [&](auto* typed) {
    for (int channel = 0; channel < 4; ++channel) {
      if (channel < view.channels) {
        body(*reinterpret_cast<decltype(typed)>(first + channel * view.channel_step), channel);
      }
    }
  };
  view.kind == SampleKind::kFloat  ? as(static_cast<float*>(nullptr))
  : view.kind == SampleKind::kHalf ? as(static_cast<__half*>(nullptr))
                                   : as(first);
}

// Where a pixel of the output is, and the input to make it from.
struct Site {
  const View& in;
  int frame;
  int x;
  int y;

  [[nodiscard]] CUDAVISION_PORTABLE Pixel read(const View& view, int column, int row) const {
    Pixel pixel{};
    for_each_sample(view, frame, column, row,
                    [&](auto sample, int channel) { pixel[channel] = sample; });
    return pixel;
  }
  [[nodiscard]] CUDAVISION_PORTABLE Pixel own(const View& view) const { return read(view, x, y); }
  [[nodiscard]] CUDAVISION_PORTABLE Pixel nearest_inside(int column, int row) const {
    return read(in, clamped(column, 0, in.width - 1), clamped(row, 0, in.height - 1));
  }
  [[nodiscard]] CUDAVISION_PORTABLE float luma(const Pixel& pixel) const {
    return in.channels == 1 ? pixel[0]
                            : float{kLumaRed} * pixel[0] + float{kLumaGreen} * pixel[1] +
                                  float{kLumaBlue} * pixel[2];
  }
  CUDAVISION_PORTABLE void write(const View& out, const Pixel& pixel) const {
    for_each_sample(out, frame, x, y, [&](auto& sample, int channel) { sample = pixel[channel]; });
  }
};

struct Gray {
  CUDAVISION_PORTABLE Pixel operator()(const Site& site) const {
    const Pixel pixel = site.own(site.in);
    const float luma = site.luma(pixel);
    return {luma, luma, luma, pixel[3]};
  }
};

struct Edges {
  float gain_x;
  float gain_y;

  CUDAVISION_PORTABLE Pixel operator()(const Site& site) const {
    const auto at = [&](int right, int down) {
      return site.luma(site.nearest_inside(site.x + right, site.y + down));
    };
    const float rising = at(1, -1) - at(-1, 1);
    const float falling = at(1, 1) - at(-1, -1);
    const float x = gain_x * (falling + rising + 2 * (at(1, 0) - at(-1, 0)));
    const float y = gain_y * (falling - rising + 2 * (at(0, 1) - at(0, -1)));
    const float length = smaller(quick_sqrt(x * x + y * y), 1.F);
    return {length, length, length, site.in.channels == 4 ? site.own(site.in)[3] : 0};
  }
};

// The luma that the picture has in 8 bits.
struct LumaLevel {
  CUDAVISION_PORTABLE Pixel operator()(const Site& site) const {
    const Pixel pixel = site.own(site.in);
    const auto level = [&](int channel) {
      return static_cast<int>(
          nearest_level(pixel[channel] > 0 ? saturated(pixel[channel]) * 255 : 0));
    };
    return {static_cast<float>(site.in.channels == 1
                                   ? level(0)
                                   : LumaView<std::uint8_t, 3, 1>::rounded(
                                         299 * level(0) + 587 * level(1) + 114 * level(2)))};
  }
};

// Moves R, G and B by as much as the luma's level has moved.
struct Relit {
  View before;
  View after;

  CUDAVISION_PORTABLE Pixel operator()(const Site& site) const {
    Pixel pixel = site.own(site.in);
    const float change = (site.own(after)[0] - site.own(before)[0]) / 255;
    for (int channel = 0; channel < 3; ++channel) {
      pixel[channel] = clamped(pixel[channel] + change, 0.F, 1.F);
    }
    return pixel;
  }
};

template <class Map>
struct Warped {
  Map map;
  Sampling sampling;

  CUDAVISION_PORTABLE Pixel operator()(const Site& site) const {
    if (!map.moves(site.x, 1, site.y)) {
      return site.own(site.in);
    }
    const auto source = snapped(map.source(site.x, site.y), sampling.snap);
    const Footing x = footing_near(source.x, site.in.width);
    const Footing y = footing_near(source.y, site.in.height);
    std::array<Pixel, 4> around{};
    for (int corner = 0; corner < 4; ++corner) {
      const int column = x.index + corner % 2;
      const int row = y.index + corner / 2;
      const bool is_inside = Box{0, 0, site.in.width, site.in.height}.contains(column, row);
      around[corner] =
          is_inside || sampling.repeats_edge ? site.nearest_inside(column, row) : Pixel{0, 0, 0, 1};
    }
    Pixel pixel;
    for (int channel = 0; channel < 4; ++channel) {
      pixel[channel] = bilinear(around[0][channel], around[1][channel], around[2][channel],
                                around[3][channel], x.fraction, y.fraction);
    }
    return pixel;
  }
};

struct Filled {
  View region;
  float hidden_at_zero;
  float hidden_per_unit;  // of the region
  std::array<float, 3> color;

  CUDAVISION_PORTABLE Pixel operator()(const Site& site) const {
    Pixel pixel = site.own(site.in);
    const float hidden = saturated(hidden_at_zero + hidden_per_unit * site.own(region)[0]);
    for (int channel = 0; channel < 3; ++channel) {
      pixel[channel] = hidden == 1 ? color[channel]
                                   : pixel[channel] + hidden * (color[channel] - pixel[channel]);
    }
    return pixel;
  }
};

struct Normalized {
  std::array<float, 3> mean;
  std::array<float, 3> per_std;

  CUDAVISION_PORTABLE Pixel operator()(const Site& site) const {
    Pixel pixel = site.own(site.in);
    for (int channel = 0; channel < 3; ++channel) {
      pixel[channel] = (pixel[channel] - mean[channel]) * per_std[channel];
    }
    return pixel;
  }
};

using PerPixel = std::variant<Gray, Edges, LumaLevel, Relit, Warped<BallMap<float>>,
                              Warped<BallMap<double>>, Warped<TableMap>, Filled, Normalized>;

}  // namespace cudavision::tensor

namespace cudavision::cpu {
void make_pixels(const tensor::View& in, const tensor::View& out, const tensor::PerPixel& function);
}
namespace cudavision::cuda {
void make_pixels(const tensor::View& in, const tensor::View& out, const tensor::PerPixel& function,
                 CudaStream stream);
}
