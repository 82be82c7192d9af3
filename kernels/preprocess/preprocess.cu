// A block makes part of four output rows of one frame. Its threads sum source columns into shared
// memory, four each and a strip at a time, and then each weighs one output column from that strip.
#include <algorithm>

#include "core/launch.cuh"
#include "core/pixel_run.cuh"
#include "preprocess/plan.h"

namespace cudavision::cuda {
namespace {

constexpr int kMostThreads = 128;
constexpr int kColumns = 4;  // of the source, for a thread
constexpr int kRows = 4;     // their windows overlap, so they share the conversion to RGB
// Every launch sends the GPU all these plans, and most are for one frame.
constexpr int kMostFrames = 8;

struct Batch {
  std::array<PreprocessPlan, kMostFrames> plans;
  float* tensor;
  int outputs_per_block;
};

// A thread's pixels in the rows 2 * pair and the next, as they are stored. The first plane has
// kChannels. The others, if it does not hold all components, have kChromaChannels, and are
// subsampled by these shifts.
template <class Sample, int kChannels, int kChromaChannels = 0, int kShiftX = 0, int kShiftY = 0>
class RowPair {
 public:
  // Grey gives one sum for R, G and B.
  static constexpr int kColors = kChannels == 1 && kChromaChannels == 0 ? 1 : 3;

  __device__ static bool fits(const PreprocessPlan& plan, int x) {
    bool all = Run::fits(plan.components[0].plane, x);
    for (int index = 0; index < kChromaPlanes; ++index) {
      all = all && ChromaRun::fits(plan.components[1 + index].plane, chroma_start(x));
    }
    return all;
  }

  template <class Access>
  __device__ RowPair(const PreprocessPlan& plan, int x, int pair, Access access) {
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      const int y = min(2 * pair + row, plan.components[0].plane.height - 1);
      runs_[row] = Run::load(plan.components[0].plane, x, y, access);
#pragma unroll
      for (int index = 0; index < (row < kChromaRows ? kChromaPlanes : 0); ++index) {
        chroma_[row][index] = ChromaRun::load(plan.components[1 + index].plane, chroma_start(x),
                                              y >> kShiftY, access);
      }
    }
  }

  [[nodiscard]] __device__ float component(const PreprocessPlan& plan, int x, int row, int i,
                                           int index) const {
    if (kChannels > 1) {
      return sample_as_float<Sample>(runs_[row].pixel(i), plan.components[index].channel);
    }
    if (kChromaChannels == 0 || index == 0) {
      return runs_[row].as_float(i);
    }
    const ChromaRun& run = chroma_[row >> kShiftY][kChromaPlanes == 2 ? index - 1 : 0];
    if (ChromaRun::kPixels > kColumns >> kShiftX) {
      return sample_as_float<Sample>(run.words[0], ((x + i) >> kShiftX) - chroma_start(x));
    }
    return run.as_float(kChromaPlanes == 2 ? i >> kShiftX : (i >> kShiftX) * 2 + index - 1);
  }

 private:
  static constexpr int kChromaPlanes = kChromaChannels == 0 ? 0 : 2 / larger(kChromaChannels, 1);
  static constexpr int kChromaRows = 2 >> kShiftY;
  using Run = PixelRun<Sample, kChannels, kColumns>;
  // At least a word, which in 8-bit planes of half the width serves two threads.
  using ChromaRun =
      PixelRun<Sample, larger(kChromaChannels, 1),
               sizeof(Sample) * kChromaChannels == 1 ? kColumns : (kColumns >> kShiftX)>;

  __device__ static int chroma_start(int x) { return (x >> kShiftX) & -ChromaRun::kPixels; }

  Run runs_[2];
  ChromaRun chroma_[kChromaRows][larger(kChromaPlanes, 1)];
};

struct alignas(16) RowWeights {
  float of[kRows];
};
template <class Source>
using ColumnSums = float[kRows][Source::kColors][kColumns];

// The compiler merges the arithmetic on chroma that pixels and rows share.
template <class Source>
__device__ void add_pair(const PreprocessPlan& plan, const Source& source, int x,
                         const RowWeights* weights, ColumnSums<Source>& sums) {
  constexpr int kColors = Source::kColors;
#pragma unroll
  for (int source_row = 0; source_row < 2; ++source_row) {
    const RowWeights weight = weights[source_row];
#pragma unroll
    for (int index = 0; index < kColors * kColumns; ++index) {
      const auto component = [&](int which) {
        return source.component(plan, x, source_row, index / kColors, which);
      };
      const float value = plan.to_rgb(index % kColors, component(0), component(1), component(2));
#pragma unroll
      for (int row = 0; row < kRows; ++row) {
        sums[row][index % kColors][index / kColors] += weight.of[row] * value;
      }
    }
  }
}

// The lanes of a warp each work out the weights of one source row, for them all.
template <class Source, class Access>
__device__ void sum_columns(const PreprocessPlan& plan, const Window (&rows)[kRows], int x,
                            Access access, RowWeights* warp_weights, ColumnSums<Source>& sums) {
  const int lane = static_cast<int>(threadIdx.x % 32);
  const int end = divide_up(rows[kRows - 1].end, 2);
  Source next(plan, x, rows[0].begin / 2, access);
  for (int first = rows[0].begin / 2; first < end; first += 16) {
    __syncwarp();
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      warp_weights[lane].of[row] = rows[row].weight_or_zero(2 * first + lane);
    }
    __syncwarp();
#pragma unroll 1
    for (int pair = first; pair < min(first + 16, end); ++pair) {
      const Source source = next;
      next = Source(plan, x, pair + 1, access);  // arrives while this pair is added
      add_pair(plan, source, x, &warp_weights[2 * (pair - first)], sums);
    }
  }
}

// 1 over the total weight of each row's window. Each gets a quarter of the warp.
__device__ RowWeights gains_of_rows(const PreprocessPlan& plan, int top) {
  constexpr int kLanes = 32 / kRows;
  const int lane = static_cast<int>(threadIdx.x % 32);
  const Window window = plan.rows.window(top + lane / kLanes);
  float total = 0;
#pragma unroll 1
  for (int y = window.begin + lane % kLanes; y < window.end; y += kLanes) {
    total += window.weight(y);
  }
  for (int distance = kLanes / 2; distance > 0; distance /= 2) {
    total += __shfl_xor_sync(~0U, total, distance);
  }
  RowWeights gains;
#pragma unroll
  for (int row = 0; row < kRows; ++row) {
    gains.of[row] = __shfl_sync(~0U, quick_reciprocal(total), row * kLanes);
  }
  return gains;
}

template <int kColors>
__device__ void write_column(const PreprocessPlan& plan, int x, int top,
                             const float (&sums)[kRows][kColors], const RowWeights& gains,
                             float column_gain, float* tensor) {
#pragma unroll
  for (int row = 0; row < kRows; ++row) {
    if (top + row < plan.rows.outputs()) {
      const bool is_padding = plan.columns.is_padding(x) || plan.rows.is_padding(top + row);
      const float gain = gains.of[row] * column_gain;
#pragma unroll
      for (int channel = 0; channel < 3; ++channel) {
        tensor[plan.tensor_index(channel, x, top + row)] = plan.normalized(
            channel, is_padding ? plan.padding : sums[row][channel % kColors] * gain);
      }
    }
  }
}

template <class Source>
__global__ void __launch_bounds__(kMostThreads, 4)
    preprocess_kernel(const __grid_constant__ Batch batch) {
  constexpr int kColors = Source::kColors;
  __shared__ alignas(16) float strip[kRows][kColors][kMostThreads * kColumns];
  __shared__ RowWeights weights[kMostThreads];
  const Overlap overlap;
  const int strip_columns = static_cast<int>(blockDim.x) * kColumns;
  const PreprocessPlan& plan = batch.plans[blockIdx.z];
  const int thread = static_cast<int>(threadIdx.x);
  const int top = static_cast<int>(blockIdx.y) * kRows;
  const int first_x = static_cast<int>(blockIdx.x) * batch.outputs_per_block;
  const int last_x = min(first_x + batch.outputs_per_block, plan.columns.outputs()) - 1;
  const int x = first_x + thread;

  Window rows[kRows];
#pragma unroll
  for (int row = 0; row < kRows; ++row) {
    rows[row] = plan.rows.window(top + row);
  }
  const Window columns = plan.columns.window(x);
  // A letterbox can be mostly padding, for which nothing is read.
  const int source_end = plan.rows.is_padding(top, kRows) ? 0 : plan.columns.window(last_x).end;
  float sums[kRows][kColors]{};
  float columns_weight = 0;
  for (int begin = plan.columns.window(first_x).begin / kColumns * kColumns; begin < source_end;
       begin += strip_columns) {
    if (begin + thread / 32 * 32 * kColumns < source_end) {
      // Lanes past the end repeat the last columns, as the whole warp must take part.
      const int column = min(begin + thread * kColumns, (source_end - 1) / kColumns * kColumns);
      ColumnSums<Source> summed{};
      with_access(__all_sync(~0U, Source::fits(plan, column)), [&](auto access) {
        sum_columns<Source>(plan, rows, column, access, &weights[thread / 32 * 32], summed);
      });
#pragma unroll
      for (int line = 0; line < kColors * kRows; ++line) {
        const float* four = summed[line / kColors][line % kColors];
        reinterpret_cast<float4*>(strip[line / kColors][line % kColors])[thread] = {
            four[0], four[1], four[2], four[3]};
      }
    }
    __syncthreads();
    const int end = x <= last_x ? min(columns.end, begin + strip_columns) : 0;
    for (int from = max(columns.begin, begin); from < end; ++from) {
      const float weight = columns.weight(from);
      columns_weight += weight;
#pragma unroll
      for (int line = 0; line < kColors * kRows; ++line) {
        sums[line / kColors][line % kColors] +=
            weight * strip[line / kColors][line % kColors][from - begin];
      }
    }
    __syncthreads();
  }

  const RowWeights gains = gains_of_rows(plan, top);
  if (x <= last_x) {
    write_column(plan, x, top, sums, gains, quick_reciprocal(columns_weight),
                 batch.tensor + std::size_t{blockIdx.z} * plan.tensor_floats());
  }
}

// Apart from the kernel above, which would spill its registers for it, also on SDR.
__global__ void tone_kernel(const __grid_constant__ Batch batch) {
  const PreprocessPlan& plan = batch.plans[blockIdx.z];
  const int x = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (plan.is_hdr() && x < plan.columns.outputs()) {
    plan.map_tones(x, static_cast<int>(blockIdx.y),
                   batch.tensor + std::size_t{blockIdx.z} * plan.tensor_floats());
  }
}

using Kernel = void (*)(Batch);

// For grey and 4:2:0.
template <class Sample>
Kernel kernel_for_planes(const Format& format) {
  return format.plane_count() == 1   ? preprocess_kernel<RowPair<Sample, 1>>
         : format.plane_count() == 2 ? preprocess_kernel<RowPair<Sample, 1, 2, 1, 1>>
                                     : preprocess_kernel<RowPair<Sample, 1, 1, 1, 1>>;
}

Kernel kernel_for(const Format& format) {
  using Byte = std::uint8_t;
  if (format.channels[0] > 1) {
    return format.channels[0] == 3 ? preprocess_kernel<RowPair<Byte, 3>>
                                   : preprocess_kernel<RowPair<Byte, 4>>;
  }
  if (format.plane_count() == 3 && format.chroma_shift_y == 0) {
    return format.chroma_shift_x == 0 ? preprocess_kernel<RowPair<Byte, 1, 1>>
                                      : preprocess_kernel<RowPair<Byte, 1, 1, 1>>;
  }
  return format.depth > 8 ? kernel_for_planes<std::uint16_t>(format)
                          : kernel_for_planes<Byte>(format);
}

// Cuts the rows into equal parts whose source columns fit one strip, and returns the threads that
// a part keeps busy.
int divide_rows(Batch& batch, int frames) {
  const auto plans = std::span(batch.plans).first(frames);
  int most = kMostThreads;
  for (const PreprocessPlan& plan : plans) {
    most = std::min(most, plan.columns.outputs_within((kMostThreads - 1) * kColumns));
  }
  const int width = plans[0].columns.outputs();
  batch.outputs_per_block = divide_up(width, divide_up(width, most));
  int threads = batch.outputs_per_block;
  for (const PreprocessPlan& plan : plans) {
    threads = std::max(threads,
                       divide_up(plan.columns.pixels_for(batch.outputs_per_block), kColumns) + 1);
  }
  return std::min(round_up(threads, 32), kMostThreads);
}

}  // namespace

void preprocess(std::span<const PreprocessPlan> plans, float* tensor, CudaStream stream) {
  for (bool overlaps = false; !plans.empty(); overlaps = true) {
    // A launch takes frames of any sizes that one kernel reads.
    const Kernel kernel = kernel_for(plans[0].format);
    Batch batch{.tensor = tensor};
    int count = 0;
    for (const PreprocessPlan& plan :
         plans.first(std::min<std::size_t>(plans.size(), kMostFrames))) {
      if (kernel_for(plan.format) != kernel) {
        break;
      }
      batch.plans.at(count++) = plan;
    }
    const int threads = divide_rows(batch, count);
    const dim3 grid(divide_up(plans[0].columns.outputs(), batch.outputs_per_block),
                    divide_up(plans[0].rows.outputs(), kRows), count);
    Launch{"prepare the model's input", grid, threads, {stream, overlaps}}(kernel, batch);
    if (std::ranges::any_of(plans.first(count), &PreprocessPlan::is_hdr)) {
      const dim3 pixels(divide_up(plans[0].columns.outputs(), kMostThreads),
                        plans[0].rows.outputs(), count);
      Launch{"map the tones of HDR", pixels, kMostThreads, {stream}}(tone_kernel, batch);
    }
    tensor += std::ptrdiff_t{count} * plans[0].tensor_floats();
    plans = plans.subspan(count);
  }
}

}  // namespace cudavision::cuda
