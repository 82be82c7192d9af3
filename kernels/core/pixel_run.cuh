// Consecutive pixels of a row, held in registers and moved with the widest loads and stores.
#pragma once

#include <cstdint>
#include <type_traits>

#include "core/image.h"

namespace cudavision::cuda {

// Selects between vector access and the byte-by-byte access that a row's end or an unaligned plane
// needs. It is a type so that a kernel branches once, and its loads can overlap.
template <bool kValue>
using Wide = std::bool_constant<kValue>;

// The samples of one pixel, from the low byte up.
template <int kChannels, bool kWide>
__device__ std::uint32_t load_pixel(const std::uint8_t* row, int x, Wide<kWide> /*access*/) {
  const std::uint8_t* samples = row + x * kChannels;
  if constexpr (kWide && kChannels == 4) {
    return *reinterpret_cast<const std::uint32_t*>(samples);
  } else if constexpr (kWide && kChannels == 2) {
    return *reinterpret_cast<const std::uint16_t*>(samples);
  } else {
    std::uint32_t pixel = 0;
#pragma unroll
    for (int channel = 0; channel < kChannels; ++channel) {
      pixel |= static_cast<std::uint32_t>(samples[channel]) << (8 * channel);
    }
    return pixel;
  }
}

// Puts the byte into the mantissa of 2^23, which is quicker than a conversion instruction.
__device__ inline float byte_as_float(std::uint32_t word, int byte) {
  return __uint_as_float(__byte_perm(word, 0x4B000000U, 0x7440U + byte)) - 0x1p23F;
}

// Indices must be known at compile time (in unrolled loops), or the run leaves the registers.
template <int kChannels, int kPixels>
struct PixelRun {
  static constexpr int kSamples = kChannels * kPixels;
  static constexpr int kAlignment = kSamples % 16 == 0 ? 16 : kSamples % 8 == 0 ? 8 : 4;
  static_assert(kSamples % 4 == 0);

  alignas(kAlignment) std::uint32_t words[kSamples / 4];

  // Whether the run at x, a multiple of kPixels, allows vector access.
  __device__ static bool fits(const Plane& plane, int x) {
    return x + kPixels <= plane.width && plane.is_aligned(kAlignment);
  }

  // Pixels past the row's end repeat its last one.
  template <bool kWide>
  __device__ static PixelRun load(const Plane& plane, int x, int y, Wide<kWide> /*access*/) {
    const std::uint8_t* row = plane.row(y);
    if constexpr (kWide) {
      return *reinterpret_cast<const PixelRun*>(row + x * kChannels);
    } else {
      PixelRun run{};
#pragma unroll
      for (int index = 0; index < kSamples; ++index) {
        const int column = min(x + index / kChannels, plane.width - 1);
        run.set(index, row[column * kChannels + index % kChannels]);
      }
      return run;
    }
  }

  // Pixels past the row's end are left out.
  template <bool kWide>
  __device__ void store(const Plane& plane, int x, int y, Wide<kWide> /*access*/) const {
    std::uint8_t* first = plane.row(y) + x * kChannels;
    if constexpr (kWide) {
      *reinterpret_cast<PixelRun*>(first) = *this;
    } else {
#pragma unroll
      for (int index = 0; index < kSamples; ++index) {
        if (x + index / kChannels < plane.width) {
          first[index] = sample(index);
        }
      }
    }
  }

  [[nodiscard]] __device__ std::uint32_t sample(int index) const {
    return __byte_perm(words[index / 4], 0, 0x4440U + index % 4);
  }

  // As load_pixel gives it, except that a fourth byte after three channels is undefined.
  [[nodiscard]] __device__ std::uint32_t pixel(int index) const {
    if constexpr (kChannels == 1) {
      return sample(index);
    } else {
      const int first = index * kChannels;
      const int last = first + kChannels - 1;
      return __funnelshift_r(words[first / 4], words[last / 4], 8 * (first % 4));
    }
  }

  // Takes the low byte of `value`.
  __device__ void set(int index, std::uint32_t value) {
    const unsigned shift = 4 * (index % 4);
    const unsigned selector = (0x3210U & ~(0xFU << shift)) | (0x4U << shift);
    words[index / 4] = __byte_perm(words[index / 4], value, selector);
  }
};

// Calls `body` with the kind of access as its argument.
template <class Body>
__device__ void with_access(bool wide, const Body& body) {
  if (wide) {
    body(Wide<true>{});
  } else {
    body(Wide<false>{});
  }
}

}  // namespace cudavision::cuda
