// A view of one plane of samples that someone else owns, in host or device memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "core/portable.h"

namespace cudavision {

// A row's samples as levels, at any alignment. With kDense they are known to have no gaps between
// them, which lets loops vectorise.
template <class Sample, bool kDense>
struct Row {
  std::uint8_t* data;
  int sample_step;
  int padding_bits;
  int max_level;

  // A loop over whole words vectorises far better than one over their samples.
  template <int kChannels>
  static constexpr bool kIsWord = kDense && kChannels % 2 == 0;
  template <int kChannels>
  using Word = std::conditional_t<kChannels * sizeof(Sample) == 2, std::uint16_t, std::uint32_t>;

  CUDAVISION_PORTABLE int operator[](int index) const {
    if constexpr (sizeof(Sample) == 1) {
      return *address(index);
    } else {
      Sample stored = 0;
      memcpy(&stored, address(index), sizeof(Sample));
      return (stored >> padding_bits) & max_level;
    }
  }

  CUDAVISION_PORTABLE void set(int index, std::uint32_t level) const {
    if constexpr (sizeof(Sample) == 1) {
      *address(index) = level;
    } else {
      const auto stored = static_cast<Sample>(level << padding_bits);
      memcpy(address(index), &stored, sizeof(Sample));
    }
  }

  CUDAVISION_PORTABLE void set_nearest(int index, float value) const {
    set(index, nearest_level(value));
  }

  // The levels of a pixel, from the low bits up.
  template <int kChannels>
  [[nodiscard]] CUDAVISION_PORTABLE std::uint32_t pixel(int x) const {
    const Row samples = from(x * kChannels);
    if constexpr (kIsWord<kChannels>) {
      Word<kChannels> word = 0;
      memcpy(&word, samples.data, sizeof word);
      return sizeof(Sample) == 1 ? word : (word >> padding_bits) & (max_level * 0x10001U);
    }
    std::uint32_t levels = 0;
    for (int channel = 0; channel < kChannels; ++channel) {
      levels |= static_cast<std::uint32_t>(samples[channel]) << (8 * sizeof(Sample) * channel);
    }
    return levels;
  }

  template <int kChannels>
  CUDAVISION_PORTABLE void set_pixel(int x, std::uint32_t levels) const {
    const Row samples = from(x * kChannels);
    if constexpr (kIsWord<kChannels>) {
      const auto word =
          static_cast<Word<kChannels>>(sizeof(Sample) == 1 ? levels : levels << padding_bits);
      memcpy(samples.data, &word, sizeof word);
      return;
    }
    for (int channel = 0; channel < kChannels; ++channel) {
      samples.set(channel, levels >> (8 * sizeof(Sample) * channel));
    }
  }

  [[nodiscard]] CUDAVISION_PORTABLE Row from(int index) const {
    return {address(index), sample_step, padding_bits, max_level};
  }

  [[nodiscard]] CUDAVISION_PORTABLE std::uint8_t* address(int index) const {
    return data + index * (kDense ? static_cast<int>(sizeof(Sample)) : sample_step);
  }
};

// Video has levels. A tensor may have floating-point numbers, with white at 1.
enum class SampleKind : std::uint8_t { kLevels, kHalf, kFloat };

// Planes of one shape that lie at even distances, as in a tensor: its frames, and the layers of
// each. The CUDA kernels of the filters take them all in one launch. CPU loops take one plane.
struct Stack {
  static constexpr int kMostPlanes = 65535;  // a grid's depth
  static constexpr int kMostLayers = 4;

  int frames = 1;
  int layers = 1;
  std::ptrdiff_t frame_step = 0;  // bytes
  std::ptrdiff_t layer_step = 0;

  [[nodiscard]] CUDAVISION_PORTABLE int count() const { return frames * layers; }
};

struct Plane {
  std::uint8_t* data = nullptr;
  int pitch = 0;  // bytes from one row to the next; any value and any alignment
  int width = 0;
  int height = 0;
  int channels = 1;
  int shift_x = 0;  // log2 of the subsampling
  int shift_y = 0;
  int sample_step = 1;  // bytes; more than a sample's own where other planes lie between
  int padding_bits = 0;
  int max_level = 255;
  Stack stack;

  [[nodiscard]] CUDAVISION_PORTABLE Plane at(unsigned frame, unsigned layer) const {
    Plane one = *this;
    one.data += frame * stack.frame_step + layer * stack.layer_step;
    one.stack = {};
    return one;
  }
  // Counts through the layers of each frame.
  [[nodiscard]] CUDAVISION_PORTABLE Plane at(unsigned index) const {
    return index == 0 ? at(0, 0) : at(index / stack.layers, index % stack.layers);
  }

  [[nodiscard]] CUDAVISION_PORTABLE std::uint8_t* row(int y) const {
    return data + static_cast<std::ptrdiff_t>(y) * pitch;
  }
  template <class Sample, bool kDense = false>
  [[nodiscard]] CUDAVISION_PORTABLE Row<Sample, kDense> samples(int y) const {
    return {row(y), sample_step, padding_bits, max_level};
  }

  [[nodiscard]] CUDAVISION_PORTABLE int row_samples() const { return width * channels; }
  [[nodiscard]] CUDAVISION_PORTABLE int sample_bytes() const { return max_level > 255 ? 2 : 1; }
  [[nodiscard]] CUDAVISION_PORTABLE bool is_dense() const { return sample_step == sample_bytes(); }
  [[nodiscard]] CUDAVISION_PORTABLE bool is_aligned(unsigned bytes) const {
    return (reinterpret_cast<std::uintptr_t>(data) | static_cast<unsigned>(pitch)) % bytes == 0;
  }

  // One of the channels, as a plane of its own.
  [[nodiscard]] CUDAVISION_PORTABLE Plane only(int channel) const {
    Plane one = *this;
    one.data += channel * sample_step;
    one.sample_step *= channels;
    one.channels = 1;
    return one;
  }

  // The same samples as one channel, for work that treats all channels alike.
  [[nodiscard]] CUDAVISION_PORTABLE Plane flattened() const {
    Plane flat = *this;
    flat.width *= channels;
    flat.channels = 1;
    return flat;
  }
};

// What a loop over a plane must know when it is compiled.
template <class SampleType, int kChannelCount, bool kIsDense = true>
struct Layout {
  using Sample = SampleType;
  static constexpr int kChannels = kChannelCount;
  static constexpr bool kDense = kIsDense;

  CUDAVISION_PORTABLE static Row<Sample, kDense> row(const Plane& plane, int y) {
    return plane.samples<Sample, kDense>(y);
  }
};

// Calls `body` with the Layout of a plane of one channel.
template <class Body>
void with_flat_layout(const Plane& plane, const Body& body) {
  if (plane.sample_bytes() == 2) {
    body(Layout<std::uint16_t, 1>{});
  } else if (plane.is_dense()) {
    body(Layout<std::uint8_t, 1>{});
  } else {
    body(Layout<std::uint8_t, 1, false>{});
  }
}

// Calls `body` with the Layout of a plane of any format.
template <class Body>
void with_layout(const Plane& plane, const Body& body) {
  if (plane.channels == 1) {
    with_flat_layout(plane, body);
  } else if (plane.sample_bytes() == 2) {
    body(Layout<std::uint16_t, 2>{});
  } else if (plane.channels == 2) {
    body(Layout<std::uint8_t, 2>{});
  } else if (plane.channels == 3) {
    body(Layout<std::uint8_t, 3>{});
  } else {
    body(Layout<std::uint8_t, 4>{});
  }
}

}  // namespace cudavision
