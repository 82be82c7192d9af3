// Convolution of 8 and 10 bits on the matrix units. Each row of the weights is a banded matrix, and
// its product with a row of the picture is that row's share of an output row.
//
// A product's eight columns are eight rows of the picture, each eight below the last. A warp makes
// eight such products, which start one row apart, so the inputs that one of them has for a row of
// the weights are those of its neighbour for the next. That leaves one load for eight products.
#include <algorithm>

#include "convolve/methods.cuh"
#include "core/matrix_unit.cuh"

namespace cudavision::cuda {
namespace {

constexpr int kMatrixThreads = 128;
constexpr int kSquareSide = Diagonals::kSide;
constexpr int kWarpSquares = 2;  // side by side in its output
constexpr int kProductsDown = 8;
constexpr int kMatrixTileWidth = kMatrixThreads / 32 * kWarpSquares * kSquareSide;
constexpr int kMatrixTileHeight = 8 * kProductsDown;
constexpr int kRowsLoadedAtOnce = 16;

// The input under a band of the weights' rows, and at the end the block's sums. Both are skewed, so
// that the rows which a warp reaches at once lie in different banks.
union Stage {
  static constexpr int kWords = 11000;
  std::uint32_t pairs[kWords];
  float sums[kWords];

  CUDAVISION_PORTABLE static int pitch_for(int squares) {
    return (kMatrixTileWidth + (squares - 1) * kSquareSide) / 2;
  }
  static int rows_that_fit(int pitch) {
    return kWords / start_of(kRowsLoadedAtOnce, pitch) * kRowsLoadedAtOnce;
  }

  CUDAVISION_PORTABLE static int start_of(int row, int pitch) {
    return row * pitch + (row >> 3) * 4;
  }
  __device__ float& sum_at(unsigned x, unsigned y) {
    return sums[y * kMatrixTileWidth + y / 16 * 8 + x];
  }
};

struct MatrixJob : ChannelJob {
  int refined_rows;
  int band;  // rows of the weights
  float per_scale;
};

CUDAVISION_PORTABLE int middle_level(const Plane& plane) { return (plane.max_level + 1) / 2; }

// Each thread brings two columns, as halves that count from the middle level.
template <class Sample>
__device__ void stage_rows(const MatrixJob& job, const RowOffset* rows, int count, int pitch,
                           Stage& stage) {
  // The halves from 1024 on have a level as their mantissa.
  constexpr std::uint32_t kOffsets = 0x64006400U;
  const auto pair = static_cast<int>(threadIdx.x);
  if (pair >= pitch) {
    return;
  }
  const int x = job.tile_column() * kMatrixTileWidth + 2 * pair;
  const auto left = job.column<Layout<Sample, 1, false>>(x);
  const auto right = job.column<Layout<Sample, 1, false>>(x + 1);
  const __half2 middle = __float2half2_rn(static_cast<float>(1024 + middle_level(job.in)));
#pragma unroll 1
  for (int first = 0; first < count; first += kRowsLoadedAtOnce) {
    std::uint32_t words[kRowsLoadedAtOnce];
#pragma unroll
    for (int row = 0; row < kRowsLoadedAtOnce; ++row) {
      words[row] = kOffsets | left[rows[first + row]] | right[rows[first + row]] << 16;
    }
    std::uint32_t* own = stage.pairs + Stage::start_of(first, pitch) + pair;
#pragma unroll
    for (int row = 0; row < kRowsLoadedAtOnce; ++row) {
      own[Stage::start_of(row, pitch)] = word_of(__hsub2(halves_in(words[row]), middle));
    }
  }
}

struct WarpSums {
  Product products[kProductsDown][kWarpSquares];

  __device__ static int left() {
    return static_cast<int>(threadIdx.x / 32) * kWarpSquares * kSquareSide;
  }

  // One square of each row of the band.
  __device__ void add(const Diagonals* diagonals, int square, int rows, Stage& stage, int pitch) {
    struct Inputs {
      RightFactor factors[kWarpSquares];
    };
    const std::uint32_t* own_pair = stage.pairs + Stage::start_of(8 * lane_group(), pitch) +
                                    (left() + square * kSquareSide) / 2 + lane_in_group();
    const auto* own_diagonal = reinterpret_cast<const std::uint32_t*>(diagonals) +
                               Diagonals::kMain + 2 * lane_in_group() - lane_group();
    slide<kProductsDown>(
        rows,
        [&](int row) {
          const std::uint32_t* pairs = own_pair + Stage::start_of(row, pitch);
          return Inputs{{{pairs[0], pairs[4]}, {pairs[8], pairs[12]}}};
        },
        [&](int row) {
          const std::uint32_t* pairs = own_diagonal + row * 2 * kSquareSide;
          const std::uint32_t main = __ldg(pairs);
          return LeftFactor{{main, __ldg(pairs - 8), __ldg(pairs + 8), main}};
        },
        [&](int down, const LeftFactor& weights, const Inputs& inputs) {
#pragma unroll
          for (int across = 0; across < kWarpSquares; ++across) {
            products[down][across].add(weights, inputs.factors[across]);
          }
        });
  }

  __device__ void put(Stage& stage) const {
#pragma unroll
    for (int index = 0; index < kProductsDown * kWarpSquares * 4; ++index) {
      const int down = index / 4 / kWarpSquares;
      const int across = index / 4 % kWarpSquares;
      stage.sum_at(left() + across * kSquareSide + lane_group() + index % 4 / 2 * 8,
                   8 * (2 * lane_in_group() + index % 2) + down) =
          products[down][across].values[index % 4];
    }
  }
};

template <class Sample>
__global__ void __launch_bounds__(kMatrixThreads, 4)
    matrix_kernel(const __grid_constant__ MatrixJob job) {
  __shared__ Stage stage;
  __shared__ RowOffset rows[kMatrixTileHeight + kMaxWeightsSide + kRowsLoadedAtOnce];
  const Overlap overlap;
  const int top = static_cast<int>(blockIdx.y) * kMatrixTileHeight;
  job.list_rows(rows, top, kMatrixTileHeight + job.weights_height + kRowsLoadedAtOnce);

  const int squares = Diagonals::squares_for(job.weights_width);
  const int pitch = Stage::pitch_for(squares);
  WarpSums sums{};
#pragma unroll 1
  for (int first = 0; first < job.weights_height; first += job.band) {
    const int band = min(job.band, job.weights_height - first);
    stage_rows<Sample>(job, rows + first, kMatrixTileHeight + band - 1, pitch, stage);
    __syncthreads();
    const int refined = min(job.refined_rows - first, band);
    const int sweeps = refined > 0 ? 2 * squares : squares;
    const Diagonals* diagonals = reinterpret_cast<const Diagonals*>(job.table) + first;
#pragma unroll 1
    for (int index = 0; index < sweeps; ++index, diagonals += job.weights_height) {
      const bool is_refining = index >= squares;
      sums.add(diagonals, is_refining ? index - squares : index, is_refining ? refined : band,
               stage, pitch);
    }
    __syncthreads();
  }

  sums.put(stage);
  __syncthreads();
  const SumTarget out = job.own_target();
  if (const int x = job.tile_column() * kMatrixTileWidth + static_cast<int>(threadIdx.x);
      x < job.in.width) {
#pragma unroll 4
    for (int row = 0; row < min(kMatrixTileHeight, job.in.height - top); ++row) {
      out.store(x, top + row, job.per_scale * stage.sum_at(threadIdx.x, row));
    }
  }
}

}  // namespace

void convolve_on_matrix_units(ChannelJob job, const GpuPlan& plan, Queue queue) {
  job.out.bias += static_cast<float>(middle_level(job.in) * plan.weights_sum);
  const int pitch = Stage::pitch_for(Diagonals::squares_for(job.weights_width));
  const int bands =
      divide_up(job.weights_height, Stage::rows_that_fit(pitch) - kMatrixTileHeight + 1);
  Launch{kConvolving, job.grid(kMatrixTileWidth, kMatrixTileHeight), kMatrixThreads, queue}(
      job.in.sample_bytes() == 2 ? matrix_kernel<std::uint16_t> : matrix_kernel<std::uint8_t>,
      MatrixJob{job, plan.refined_rows, divide_up(job.weights_height, bands),
                static_cast<float>(1 / plan.scale)});
}

}  // namespace cudavision::cuda
