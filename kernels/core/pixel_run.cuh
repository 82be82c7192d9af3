// Consecutive pixels of a row, held in registers and moved with the widest loads and stores.
#pragma once

#include <cstdint>
#include <type_traits>

#include "core/plane.h"

namespace cudavision::cuda {

// Selects between vector access and the sample-by-sample access that a row's end, an unaligned
// plane or one with gaps needs. It is a type so that a kernel branches once, and its loads overlap.
template <bool kValue>
using Wide = std::bool_constant<kValue>;

// Calls `body` with the kind of access as its argument.
template <class Body>
__device__ void with_access(bool wide, const Body& body) {
  if (wide) {
    body(Wide<true>{});
  } else {
    body(Wide<false>{});
  }
}

// The levels of the samples that a word holds.
template <class Sample>
__device__ std::uint32_t levels_in(std::uint32_t word, const Plane& plane) {
  return sizeof(Sample) == 1 ? word : (word >> plane.padding_bits) & (plane.max_level * 0x10001U);
}

// As Row::pixel gives it.
template <class Sample, int kChannels, bool kWide>
__device__ std::uint32_t load_pixel(const Plane& plane, int x, int y, Wide<kWide> /*access*/) {
  constexpr int kBytes = kChannels * sizeof(Sample);
  if constexpr (kWide && kBytes == 4) {
    return levels_in<Sample>(reinterpret_cast<const std::uint32_t*>(plane.row(y))[x], plane);
  } else if constexpr (kWide && kBytes == 2) {
    return levels_in<Sample>(reinterpret_cast<const std::uint16_t*>(plane.row(y))[x], plane);
  } else {
    return plane.samples<Sample, kWide>(y).template pixel<kChannels>(x);
  }
}

// Puts a word's sample into the mantissa of 2^23, which is quicker than a conversion instruction.
template <class Sample>
__device__ float sample_as_float(std::uint32_t word, int index) {
  const unsigned selector = sizeof(Sample) == 1 ? 0x7440U + index : 0x7410U + 0x22U * index;
  return __uint_as_float(__byte_perm(word, 0x4B000000U, selector)) - 0x1p23F;
}

// Indices must be known at compile time (in unrolled loops), or the run leaves the registers.
template <class Sample, int kChannels, int kPixelCount>
struct PixelRun {
  static constexpr int kPixels = kPixelCount;
  static constexpr int kSamples = kChannels * kPixels;
  static constexpr int kPerWord = 4 / sizeof(Sample);
  static constexpr int kWords = kSamples / kPerWord;
  static constexpr int kAlignment = kWords % 4 == 0 ? 16 : kWords % 2 == 0 ? 8 : 4;
  static_assert(kSamples % kPerWord == 0);

  alignas(kAlignment) std::uint32_t words[kWords];

  // Whether the run at x, a multiple of kPixels, allows vector access.
  __device__ static bool fits(const Plane& plane, int x) {
    return x + kPixels <= plane.width && plane.is_aligned(kAlignment) &&
           plane.sample_step == sizeof(Sample);
  }

  // Pixels past the row's end repeat its last one.
  template <bool kWide>
  __device__ static PixelRun load(const Plane& plane, int x, int y, Wide<kWide> /*access*/) {
    const auto samples = plane.samples<Sample, kWide>(y);
    PixelRun run{};
    if constexpr (kWide) {
      run = *reinterpret_cast<const PixelRun*>(samples.address(x * kChannels));
#pragma unroll
      for (std::uint32_t& word : run.words) {
        word = levels_in<Sample>(word, plane);
      }
    } else {
#pragma unroll
      for (int index = 0; index < kSamples; ++index) {
        const int column = min(x + index / kChannels, plane.width - 1);
        run.set(index, samples[column * kChannels + index % kChannels]);
      }
    }
    return run;
  }

  // Pixels past the row's end are left out.
  template <bool kWide>
  __device__ void store(const Plane& plane, int x, int y, Wide<kWide> /*access*/) const {
    const auto samples = plane.samples<Sample, kWide>(y).from(x * kChannels);
    if constexpr (kWide) {
      PixelRun stored = *this;
#pragma unroll
      for (std::uint32_t& word : stored.words) {
        word <<= sizeof(Sample) == 1 ? 0 : plane.padding_bits;
      }
      *reinterpret_cast<PixelRun*>(samples.data) = stored;
    } else {
#pragma unroll
      for (int index = 0; index < kSamples; ++index) {
        if (x + index / kChannels < plane.width) {
          samples.set(index, sample(index));
        }
      }
    }
  }

  [[nodiscard]] __device__ std::uint32_t sample(int index) const {
    const unsigned place = index % kPerWord;
    return __byte_perm(words[index / kPerWord], 0,
                       sizeof(Sample) == 1 ? 0x4440U + place : 0x4410U + 0x22U * place);
  }

  [[nodiscard]] __device__ float as_float(int index) const {
    return sample_as_float<Sample>(words[index / kPerWord], index % kPerWord);
  }

  // As load_pixel gives it, except that a fourth byte after three channels is undefined.
  [[nodiscard]] __device__ std::uint32_t pixel(int index) const {
    if constexpr (kChannels == 1) {
      return sample(index);
    } else {
      const int first = index * kChannels;
      const int last = first + kChannels - 1;
      return __funnelshift_r(words[first / kPerWord], words[last / kPerWord],
                             8 * sizeof(Sample) * (first % kPerWord));
    }
  }

  // Takes as many of the low bits of `value` as a sample has.
  __device__ void set(int index, std::uint32_t value) {
    const unsigned shift = 4 * sizeof(Sample) * (index % kPerWord);
    const unsigned place = sizeof(Sample) == 1 ? 0xFU : 0xFFU;
    const unsigned selector = (0x3210U & ~(place << shift)) | ((0x54U & place) << shift);
    words[index / kPerWord] = __byte_perm(words[index / kPerWord], value, selector);
  }

  __device__ void set_nearest(int index, float value) { set(index, nearest_level(value)); }
};

// The pixels of about one 16-byte load.
template <class Sample, int kChannels>
inline constexpr int kVectorPixels = kChannels == 3 ? 4 : 16 / (kChannels * sizeof(Sample));

template <class Sample, int kChannels>
using VectorRun = PixelRun<Sample, kChannels, kVectorPixels<Sample, kChannels>>;

}  // namespace cudavision::cuda
