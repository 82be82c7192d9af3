// How a GPU reads one pixel from between four, and writes it.
#pragma once

#include "core/pixel_run.cuh"
#include "gather/float_pair.h"
#include "gather/gather.h"

namespace cudavision::cuda::gathering {

// A plane's layers share their sources and weights.
template <class SampleType, int kChannelCount, int kLayerCount>
struct GatherShape {
  using Sample = SampleType;
  static constexpr int kChannels = kChannelCount;
  static constexpr int kLayers = kLayerCount;
  static constexpr int kBytes = kChannels * sizeof(Sample);
  // What one load or store moves.
  using Word = std::conditional_t<kBytes == 4, std::uint32_t,
                                  std::conditional_t<kBytes == 2, std::uint16_t, std::uint8_t>>;

  __device__ static Plane layer(Plane plane, int index) {
    plane.data += index * plane.stack.layer_step;
    return plane;
  }

  // Whether all its rows are made of aligned words of that size, which 32-bit offsets can reach.
  static bool has_words(const Plane& plane, unsigned bytes = sizeof(Word)) {
    constexpr unsigned kMostPitch = INT32_MAX / kMaxDimension;
    return plane.is_dense() && plane.is_aligned(bytes) &&
           (plane.stack.frame_step | plane.stack.layer_step) % bytes == 0 &&
           static_cast<unsigned>(plane.pitch) <= kMostPitch;
  }

  // As Row::pixel and Row::set_pixel, where has_words().
  __device__ static std::uint32_t load(const std::uint8_t* pixel, const Plane& plane) {
    if constexpr (kBytes == 3) {
      return __ldg(pixel) | __ldg(pixel + 1) << 8 | __ldg(pixel + 2) << 16;
    } else {
      return levels_in<Sample>(__ldg(reinterpret_cast<const Word*>(pixel)), plane);
    }
  }
  __device__ static void store(std::uint8_t* pixel, const Plane& plane, std::uint32_t levels) {
    if constexpr (kBytes == 3) {
      Row<Sample, true>{pixel}.template set_pixel<kChannels>(0, levels);
    } else {
      *reinterpret_cast<Word*>(pixel) = sizeof(Sample) == 1 ? levels : levels << plane.padding_bits;
    }
  }
};

// A level's bits are a denormal float, so neither it nor the result needs converting.
__device__ inline std::uint32_t blend_levels(const Neighbours& around, Footing x, Footing y) {
  constexpr float kScale = 0x1p24F;
  const float right = kScale * x.fraction;
  const float left = kScale - right;
  const float top =
      left * __uint_as_float(around.top_left) + right * __uint_as_float(around.top_right);
  const float bottom =
      left * __uint_as_float(around.bottom_left) + right * __uint_as_float(around.bottom_right);
  return __float_as_uint((top + y.fraction * (bottom - top)) * (1 / kScale));
}

template <class S>
__device__ std::uint32_t blend_pixels(const Neighbours& around, Footing x, Footing y) {
  if constexpr (S::kChannels == 1) {
    return blend_levels(around, x, y);
  } else if constexpr (sizeof(typename S::Sample) == 2) {
    const auto channel = [&](unsigned half) {
      const auto of = [=](std::uint32_t pixel) { return __byte_perm(pixel, 0, half); };
      return blend_levels({of(around.top_left), of(around.top_right), of(around.bottom_left),
                           of(around.bottom_right)},
                          x, y);
    };
    return __byte_perm(channel(0x4410), channel(0x4432), 0x5410);
  } else {
    std::uint32_t levels[S::kChannels];
    blend_bytes(around, x.fraction, y.fraction, levels);
    const std::uint32_t first_two = __byte_perm(levels[0], levels[1], 0x40);
    return S::kChannels == 2
               ? first_two
               : __byte_perm(first_two,
                             __byte_perm(levels[2 % S::kChannels], levels[S::kChannels - 1], 0x40),
                             0x5410);
  }
}

// As footing(). A product that is rounded down to a denormal float has the index as its bits.
__device__ inline Footing quick_footing(float position) {
  const float index = __fmul_rd(position, 0x1p-149F);
  return {__float_as_int(index), fmaf(__fmul_rn(index, 0x1p125F), -0x1p24F, position)};
}
__device__ inline Footing quick_footing(double position) { return footing(position); }

// As footing_near(), for a position that counts from `origin`.
template <class Real>
__device__ Footing footing_from(int origin, Real position, int size) {
  const Real within = fmin(fmax(position, static_cast<Real>(-1 - origin)), static_cast<Real>(size));
  const Real whole = floor(within);
  return {origin + static_cast<int>(whole), static_cast<float>(within - whole)};
}

// As footing_near(), and it snaps the position too.
__device__ inline Footing footing_of(FloatPair position, Snap snap, int size) {
  const bool is_near = position.high > -2 && position.high < static_cast<float>(size + 1);
  if (!is_near) {  // or NaN
    return {position.high > 0 ? size : -2, 0};
  }
  position = position + FloatPair(snap == Snap::kToNearest ? 0.5F : 0.F);
  const float whole = floorf(position.high);
  const float rest = position.high - whole + position.low;
  const int index = static_cast<int>(whole) - (rest < 0 ? 1 : 0);
  return {index, snap != Snap::kNone ? 0 : rest < 0 ? rest + 1 : rest};
}

template <class S>
struct Pixels {
  std::uint32_t of_layer[S::kLayers];
};

// Where has_words(), for a footing with four neighbours.
template <class S>
__device__ Pixels<S> read_inside(const Plane& in, Footing x, Footing y) {
  const unsigned offset = y.index * in.pitch + x.index * S::kBytes;
  Pixels<S> pixels;
#pragma unroll
  for (int layer = 0; layer < S::kLayers; ++layer) {
    const std::uint8_t* top = S::layer(in, layer).data + offset;
    const std::uint8_t* bottom = top + static_cast<unsigned>(in.pitch);
    pixels.of_layer[layer] = blend_pixels<S>({S::load(top, in), S::load(top + S::kBytes, in),
                                              S::load(bottom, in), S::load(bottom + S::kBytes, in)},
                                             x, y);
  }
  return pixels;
}

// For any footing, and any layout in memory.
template <class S>
__device__ Pixels<S> read_checked(const Plane& layers, const Sampling& sampling, Footing x,
                                  Footing y) {
  Pixels<S> pixels;
#pragma unroll
  for (int layer = 0; layer < S::kLayers; ++layer) {
    const Plane in = S::layer(layers, layer);
    const auto fetch = [&](int right, int down) {
      const int column = clamped(x.index + right, 0, in.width - 1);
      const int row = clamped(y.index + down, 0, in.height - 1);
      const std::uint32_t pixel =
          in.samples<typename S::Sample>(row).template pixel<S::kChannels>(column);
      const bool is_inside = (column == x.index + right) & (row == y.index + down);
      return (sampling.repeats_edge | is_inside) ? pixel : sampling.outside;
    };
    pixels.of_layer[layer] =
        blend_pixels<S>({fetch(0, 0), fetch(1, 0), fetch(0, 1), fetch(1, 1)}, x, y);
  }
  return pixels;
}

template <class S>
__device__ void write_checked(const Plane& out, int x, int y, const Pixels<S>& pixels) {
#pragma unroll
  for (int layer = 0; layer < S::kLayers; ++layer) {
    const auto row = S::layer(out, layer).template samples<typename S::Sample>(y);
    row.template set_pixel<S::kChannels>(x, pixels.of_layer[layer]);
  }
}

}  // namespace cudavision::cuda::gathering
