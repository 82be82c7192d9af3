// Convolution in float, for any samples and any size: directly, or term by term. A thread makes
// 16 outputs of a line, so that each value that it loads feeds 16 sums in registers.
#include "convolve/methods.cuh"

namespace cudavision::cuda {
namespace {

constexpr int kLine = 16;
constexpr int kTileWidth = 128;

struct LineSums {
  float values[kLine];

  // A line's own sums start from zero, as one long sum would gather too much rounding.
  __device__ void add(const LineSums& other) {
#pragma unroll
    for (int output = 0; output < kLine; ++output) {
      values[output] += other.values[output];
    }
  }
};

template <class Input>
__device__ LineSums weigh_line(const float* weights, int taps, const Input& input) {
  LineSums sums{};
  slide<kLine>(
      taps, input, [&](int tap) { return __ldg(weights + tap); },
      [&](int output, float weight, float value) { sums.values[output] += weight * value; });
  return sums;
}

template <class FlatLayout>
__device__ LineSums weigh_column(const ChannelJob& job, const float* weights, const RowOffset* rows,
                                 int x) {
  const auto column = job.column<FlatLayout>(x);
  return weigh_line(weights, job.weights_height,
                    [&](int row) { return static_cast<float>(column[rows[row]]); });
}

template <class FlatLayout>
__global__ void __launch_bounds__(kTileWidth)
    direct_kernel(const __grid_constant__ ChannelJob job) {
  __shared__ RowOffset rows[kLine + kMaxWeightsSide];
  const Overlap overlap;
  const int x = job.tile_column() * kTileWidth + static_cast<int>(threadIdx.x);
  const int top = static_cast<int>(blockIdx.y) * kLine;
  job.list_rows(rows, top, kLine + job.weights_height);
  if (x >= job.in.width) {
    return;
  }
  const auto* weights = reinterpret_cast<const float*>(job.table);
  LineSums sums{};
#pragma unroll 1
  for (int dx = 0; dx < job.weights_width; ++dx, weights += job.weights_height) {
    sums.add(weigh_column<FlatLayout>(job, weights, rows, x + dx));
  }
  const SumTarget out = job.own_target();
#pragma unroll
  for (int row = 0; row < kLine; ++row) {
    if (top + row < job.in.height) {
      out.store(x, top + row, sums.values[row]);
    }
  }
}

constexpr int kTermRows = 2 * kLine;
constexpr int kTermThreads = kTermRows * kTileWidth / kLine;

// Each term goes down the columns into shared memory, and from there along the rows. A warp then
// has one thread in each row, which the odd pitch spreads over all banks.
template <class FlatLayout>
__global__ void __launch_bounds__(kTermThreads)
    terms_kernel(const __grid_constant__ ChannelJob job, int terms) {
  __shared__ RowOffset rows[kTermRows + kMaxWeightsSide];
  __shared__ float tile[kTermRows][kTileWidth + kMaxWeightsSide];
  const Overlap overlap;
  const auto thread = static_cast<int>(threadIdx.x);
  const int left = job.tile_column() * kTileWidth;
  const int top = static_cast<int>(blockIdx.y) * kTermRows;
  job.list_rows(rows, top, kTermRows + job.weights_height);

  const int columns = kTileWidth + job.weights_width - 1;
  const auto* weights = reinterpret_cast<const float*>(job.table);
  float* own_line = &tile[thread % kTermRows][thread / kTermRows * kLine];
  LineSums sums{};
#pragma unroll 1
  for (int term = 0; term < terms; ++term) {
#pragma unroll 1
    for (int line = thread; line < 2 * columns; line += kTermThreads) {
      const int first_row = line < columns ? 0 : kLine;
      const int x = line < columns ? line : line - columns;
      const LineSums down = weigh_column<FlatLayout>(job, weights, rows + first_row, left + x);
#pragma unroll
      for (int row = 0; row < kLine; ++row) {
        tile[first_row + row][x] = down.values[row];
      }
    }
    weights += job.weights_height;
    __syncthreads();
    sums.add(weigh_line(weights, job.weights_width, [&](int x) { return own_line[x]; }));
    weights += job.weights_width;
    __syncthreads();
  }

#pragma unroll
  for (int x = 0; x < kLine; ++x) {
    own_line[x] = sums.values[x];
  }
  __syncthreads();
  const SumTarget out = job.own_target();
  if (const int x = thread % kTileWidth; left + x < job.in.width) {
    for (int row = thread / kTileWidth; row < min(kTermRows, job.in.height - top);
         row += kTermThreads / kTileWidth) {
      out.store(left + x, top + row, tile[row][x]);
    }
  }
}

template <class Body>
void with_channel_layout(const ChannelJob& job, const Body& body) {
  if (job.samples == SampleKind::kFloat) {
    body(RealLayout<float, false>{});
  } else if (job.samples == SampleKind::kHalf) {
    body(RealLayout<__half, false>{});
  } else if (job.in.sample_bytes() == 2) {
    body(Layout<std::uint16_t, 1, false>{});
  } else {
    body(Layout<std::uint8_t, 1, false>{});
  }
}

}  // namespace

void convolve_in_floats(const ChannelJob& job, Queue queue) {
  const Launch launch{kConvolving, job.grid(kTileWidth, kLine), kTileWidth, queue};
  with_channel_layout(job, [&](auto layout) { launch(direct_kernel<decltype(layout)>, job); });
}

void convolve_by_terms(const ChannelJob& job, int terms, Queue queue) {
  const Launch launch{kConvolving, job.grid(kTileWidth, kTermRows), kTermThreads, queue};
  with_channel_layout(job,
                      [&](auto layout) { launch(terms_kernel<decltype(layout)>, job, terms); });
}

}  // namespace cudavision::cuda
