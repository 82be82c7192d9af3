// A block makes part of one output row. Its threads sum source columns into shared memory, a strip
// at a time, and then the first few of them each weigh one output pixel from that strip.
#include "core/launch.cuh"
#include "preprocess/plan.h"

namespace cudavision::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kOutputsPerBlock = 48;  // their windows fill one strip at 1080p to 224

using Rgb = std::array<float, 3>;

__device__ Rgb sum_column(const PreprocessPlan& plan, const Window& rows, int x) {
  Rgb sums{};
#pragma unroll 4
  for (int y = rows.begin; y < rows.end; ++y) {
    float samples[3];
#pragma unroll
    for (int component = 0; component < 3; ++component) {
      const Plane& plane = plan.components[component];
      samples[component] = plane.row(y >> plane.shift_y)[(x >> plane.shift_x) * plane.channels];
    }
    const float weight = rows.weight(y);
#pragma unroll
    for (int channel = 0; channel < 3; ++channel) {
      sums[channel] += weight * plan.to_rgb(channel, samples[0], samples[1], samples[2]);
    }
  }
  return sums;
}

__global__ void __launch_bounds__(kThreads)
    preprocess_kernel(const __grid_constant__ PreprocessPlan plan, float* tensor) {
  __shared__ Rgb strip[kThreads];
  const int thread = static_cast<int>(threadIdx.x);
  const int y = static_cast<int>(blockIdx.y);
  const int first_x = static_cast<int>(blockIdx.x) * kOutputsPerBlock;
  const int last_x = min(first_x + kOutputsPerBlock, plan.columns.outputs()) - 1;
  const int x = first_x + thread;

  const Window rows = plan.rows.window(y);
  const Window columns = plan.columns.window(x);
  const int source_end = plan.columns.window(last_x).end;
  Rgb sums{};
  for (int begin = plan.columns.window(first_x).begin; begin < source_end; begin += kThreads) {
    if (begin + thread < source_end) {
      strip[thread] = sum_column(plan, rows, begin + thread);
    }
    __syncthreads();
    if (x <= last_x) {
      for (int from = max(columns.begin, begin); from < min(columns.end, begin + kThreads);
           ++from) {
        const float weight = columns.weight(from);
#pragma unroll
        for (int channel = 0; channel < 3; ++channel) {
          sums[channel] += weight * strip[from - begin][channel];
        }
      }
    }
    __syncthreads();
  }

  if (x <= last_x) {
    const float total_weight = rows.total_weight() * columns.total_weight();
#pragma unroll
    for (int channel = 0; channel < 3; ++channel) {
      tensor[plan.tensor_index(channel, x, y)] =
          plan.normalized(channel, x, y, sums[channel], total_weight);
    }
  }
}

}  // namespace

void preprocess(const Image& in, float* tensor, const PreprocessParams& params, CudaStream stream) {
  const PreprocessPlan plan(in, params);
  Launch{"prepare the classifier's input",
         dim3(divide_up(params.width, kOutputsPerBlock), params.height), kThreads,
         stream}(preprocess_kernel, plan, tensor);
}

}  // namespace cudavision::cuda
