// What the GPU's methods of convolution share.
#pragma once

#include "convolve/convolve.h"
#include "core/launch.cuh"
#include "core/real_row.h"

namespace cudavision::cuda {

inline constexpr const char* kConvolving = "run the convolution";

// Where sums go: a plane of the output, or one of floats that wait for the gamut.
struct SumTarget {
  Plane plane;
  SampleKind kind;
  float bias;
  float low;
  float high;

  __device__ void store(int x, int y, float sum) const {
    const float value = clamped(sum + bias, low, high);
    if (kind == SampleKind::kFloat) {
      RealLayout<float, false>::row(plane, y).set_nearest(x, value);
    } else if (kind == SampleKind::kHalf) {
      RealLayout<__half, false>::row(plane, y).set_nearest(x, value);
    } else if (plane.sample_bytes() == 2) {
      plane.samples<std::uint16_t>(y).set_nearest(x, value);
    } else {
      plane.samples<std::uint8_t>(y).set_nearest(x, value);
    }
  }
};

using RowOffset = std::ptrdiff_t;  // bytes

template <class FlatLayout>
struct Column {
  decltype(FlatLayout::row({}, 0)) top;

  __device__ auto operator[](RowOffset offset) const {
    auto row = top;
    row.data += offset;
    return row[0];
  }
};

// The work of a method that gives each block a tile of one colour channel. Neighbouring blocks take
// the channels of one tile, so that it is read from memory only once.
struct ChannelJob {
  Plane in;
  SampleKind samples;
  SumTarget out;
  Border border;
  int weights_width;
  int weights_height;
  const std::uint8_t* table;

  [[nodiscard]] CUDAVISION_PORTABLE int colors() const { return smaller(in.channels, 3); }

  [[nodiscard]] dim3 grid(int tile_width, int tile_height) const {
    const dim3 blocks(divide_up(in.width, tile_width) * colors(), divide_up(in.height, tile_height),
                      in.stack.count());
    return blocks;
  }

  [[nodiscard]] __device__ int tile_column() const {
    return static_cast<int>(blockIdx.x) / colors();
  }

  [[nodiscard]] __device__ Plane own_channel(const Plane& plane) const {
    return plane.at(blockIdx.z).only(static_cast<int>(blockIdx.x) % colors());
  }

  [[nodiscard]] __device__ SumTarget own_target() const {
    return {own_channel(out.plane), out.kind, out.bias, out.low, out.high};
  }

  // The whole block lists the input's rows under a tile, so that a loop of loads needs no branch
  // and no product.
  __device__ void list_rows(RowOffset* rows, int top, int count) const {
    for (int row = static_cast<int>(threadIdx.x); row < count;
         row += static_cast<int>(blockDim.x)) {
      rows[row] = RowOffset{in.pitch} * inside(top - weights_height / 2 + row, in.height, border);
    }
    __syncthreads();
  }

  // Of the own channel, the one under the first weight of the output at x.
  template <class FlatLayout>
  [[nodiscard]] __device__ Column<FlatLayout> column(int x) const {
    return {
        FlatLayout::row(own_channel(in), 0).from(inside(x - weights_width / 2, in.width, border))};
  }
};

// Calls add(output, weight(tap), input(tap + output)) for each tap and each of kOutputs outputs.
// Every weight and input is loaded once; the inputs go round in registers.
template <int kOutputs, class Input, class Weight, class Add>
__device__ void slide(int taps, const Input& input, const Weight& weight, const Add& add) {
  decltype(input(0)) window[kOutputs];
#pragma unroll
  for (int index = 0; index < kOutputs - 1; ++index) {
    window[index] = input(index);
  }
  const auto go_round = [&](int first, int count) {
#pragma unroll
    for (int turn = 0; turn < kOutputs; ++turn) {
      if (turn >= count) {
        return;
      }
      window[(turn + kOutputs - 1) % kOutputs] = input(first + turn + kOutputs - 1);
      const auto factor = weight(first + turn);
#pragma unroll
      for (int output = 0; output < kOutputs; ++output) {
        add(output, factor, window[(turn + output) % kOutputs]);
      }
    }
  };
  int first = 0;
#pragma unroll 1
  for (; first + kOutputs <= taps; first += kOutputs) {
    go_round(first, kOutputs);
  }
  go_round(first, taps - first);
}

void convolve_in_registers(const Plane& in, const Plane& out, const PlaneConvolution& plan,
                           Border border, Queue queue);
// All planes of 4:2:0, and the gamut.
void convolve_in_registers(const Image& in, const Image& out, const Convolution& convolution,
                           const Gamut& gamut, CudaStream stream);
void convolve_by_terms(const ChannelJob& job, int terms, Queue queue);
void convolve_in_floats(const ChannelJob& job, Queue queue);
void convolve_on_matrix_units(ChannelJob job, const GpuPlan& plan, Queue queue);

}  // namespace cudavision::cuda
