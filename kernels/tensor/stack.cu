#include <cuda_fp16.h>

#include <algorithm>
#include <array>

#include "core/launch.cuh"
#include "tensor/stack.h"

namespace cudavision::cuda {
namespace {

constexpr int kStackThreads = 256;
using Pictures = std::array<const float*, 64>;

template <class Number, int kCount>
struct alignas(sizeof(Number) * kCount) Pack {
  Number of[kCount];
};

// A thread moves kPixels neighbours, which make three packs in either layout.
template <class To, int kPixels>
__global__ void stack_kernel(const __grid_constant__ Pictures pictures, int packs,
                             bool is_channels_last, bool is_gray, To* to) {
  const int pack = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (pack >= packs) {
    return;
  }
  const auto* planes = reinterpret_cast<const Pack<float, kPixels>*>(pictures[blockIdx.y]);
  const Pack<float, kPixels> read[3]{planes[pack], planes[packs + pack], planes[2 * packs + pack]};
  auto* own = reinterpret_cast<Pack<To, kPixels>*>(to) +
              std::size_t{blockIdx.y} * (is_gray ? 1 : 3) * packs;
  if (is_gray) {
#pragma unroll
    for (int index = 0; index < kPixels; ++index) {
      own[pack].of[index] =
          static_cast<To>(gray_of(read[0].of[index], read[1].of[index], read[2].of[index]));
    }
    return;
  }
#pragma unroll
  for (int part = 0; part < 3; ++part) {
    Pack<To, kPixels> written;
#pragma unroll
    for (int index = 0; index < kPixels; ++index) {
      const int interleaved = part * kPixels + index;
      written.of[index] = static_cast<To>(
          is_channels_last ? read[interleaved % 3].of[interleaved / 3] : read[part].of[index]);
    }
    own[is_channels_last ? 3 * pack + part : part * packs + pack] = written;
  }
}

template <class To>
void stack_as(std::span<const float* const> pictures, int pixels, const InputTensor& to,
              CudaStream stream) {
  const bool has_fours = pixels % 4 == 0;
  const int packs = has_fours ? pixels / 4 : pixels;
  Pictures some{};
  for (std::size_t first = 0; first < pictures.size(); first += some.size()) {
    const std::size_t count = std::min(pictures.size() - first, some.size());
    std::ranges::copy(pictures.subspan(first, count), some.begin());
    const dim3 grid(divide_up(packs, kStackThreads), count);
    Launch{"fill the model's input", grid, kStackThreads, {stream}}(
        has_fours ? stack_kernel<To, 4> : stack_kernel<To, 1>, some, packs, to.is_channels_last,
        to.is_gray, static_cast<To*>(to.data) + first * (to.is_gray ? 1 : 3) * pixels);
  }
}

}  // namespace

void stack(std::span<const float* const> pictures, int pixels, const InputTensor& to,
           CudaStream stream) {
  (to.is_half ? stack_as<__half> : stack_as<float>)(pictures, pixels, to, stream);
}

}  // namespace cudavision::cuda
