// Convolution with weights of up to 5x5, in which every loop is unrolled and every weight is an
// operand.
#include "convolve/methods.cuh"
#include "convolve/patch.cuh"

namespace cudavision::cuda {
namespace {

struct SmallPlane {
  Plane in;
  Plane out;
  SmallWeights weights;
};

// Clamps by saturating, which costs nothing.
class Rounding {
 public:
  explicit Rounding(const PlaneConvolution& plan)
      : span_(plan.high - plan.low),
        share_per_sum_(kSumScale / span_),
        share_of_bias_(static_cast<float>((plan.bias - plan.low) / span_)),
        low_(kFirstWithoutFraction + plan.low) {}

  [[nodiscard]] __device__ std::uint32_t level_of(float sum) const {
    return __float_as_uint(saturated(sum * share_per_sum_ + share_of_bias_) * span_ + low_);
  }

 private:
  float span_;
  float share_per_sum_;
  float share_of_bias_;
  float low_;
};

__device__ void wait_for_tiles() {
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
}

template <class Own>
__global__ void __launch_bounds__(kPatchThreads)
    plane_kernel(const __grid_constant__ SmallPlane job, Rounding rounding, Border border) {
  __shared__ typename Own::Tile tile;
  const Overlap overlap;
  tile.fetch(job.in.at(blockIdx.z), border);
  wait_for_tiles();
  if (Own::Tile::touches_a_side(job.in)) {
    tile.extend_border(job.in, border);
    __syncthreads();
  }
  constexpr int kChannels = Own::Run::kSamples / Own::Run::kPixels;
  Own patch(tile, job.in, job.weights);
#pragma unroll
  for (int index = 0; index < Own::kRows * Own::Run::kSamples; ++index) {
    const int row = index / Own::Run::kSamples;
    const int sample = index % Own::Run::kSamples;
    if (sample % kChannels < Own::kColors) {
      patch.runs[row].set(
          sample, rounding.level_of(patch.sums[row][sample / kChannels][sample % kChannels]));
    }
  }
  patch.store(job.out);
}

struct YuvJob {
  SmallPlane luma;
  SmallPlane chroma[2];  // both the same where U and V share a plane
  Gamut gamut;           // from sums to the low bits
  Border border;
};

// A thread's patches of luma and of chroma cover the same pixels.
template <class Sample, int kChromaPlanes, int kSide>
struct YuvPatches {
  using Luma = SmallPatch<Sample, 1, 8, 4, kSide>;
  using Chroma = SmallPatch<Sample, 2 / kChromaPlanes, 4, 2, 3>;

  // Where a side of the frame is odd, its last pixel stands in for the one after it.
  __device__ static void repeat_last_pixels(Luma& luma, const Plane& in) {
#pragma unroll
    for (int index = 0; index < 4 * 8; ++index) {
      const int y = index / 8;
      const int x = index % 8;
      if (x % 2 == 1 && Luma::tile_left() + Luma::own_column() + x == in.width) {
        luma.sums[y][x][0] = luma.sums[y][x - x % 2][0];
      }
      if (y % 2 == 1 && Luma::tile_top() + Luma::own_row() + y == in.height) {
        luma.sums[y][x][0] = luma.sums[y - y % 2][x][0];
      }
    }
  }

  // `with_u` and `with_v` may be one patch.
  __device__ static void clamp(const YuvJob& job, Luma& luma, Chroma& with_u, Chroma& with_v) {
    constexpr int kChannels = Chroma::kColors;
#pragma unroll
    for (int index = 0; index < 2 * 4; ++index) {
      const int y = index / 4;
      const int x = index % 4;
      Gamut::Block block(job.gamut, with_u.sums[y][x][0], with_v.sums[y][x][kChannels - 1]);
#pragma unroll
      for (int pixel = 0; pixel < 4; ++pixel) {
        const int row = 2 * y + pixel / 2;
        const int column = 2 * x + pixel % 2;
        luma.runs[row].set(column, __float_as_uint(block.clamp_luma(luma.sums[row][column][0])));
      }
      with_u.runs[y].set(x * kChannels, __float_as_uint(block.u()));
      with_v.runs[y].set(x * kChannels + kChannels - 1, __float_as_uint(block.v()));
    }
  }
};

// With eight at a time on each multiprocessor, some blocks load while others compute.
template <class Sample, int kChromaPlanes, int kSide>
__global__ void __launch_bounds__(kPatchThreads, sizeof(Sample) == 1 ? 8 : 7)
    yuv_kernel(const __grid_constant__ YuvJob job) {
  using Patches = YuvPatches<Sample, kChromaPlanes, kSide>;
  using Luma = typename Patches::Luma;
  using Chroma = typename Patches::Chroma;
  __shared__ typename Luma::Tile luma_tile;
  __shared__ typename Chroma::Tile chroma_tiles[kChromaPlanes];

  luma_tile.fetch(job.luma.in, job.border);
#pragma unroll
  for (int index = 0; index < kChromaPlanes; ++index) {
    chroma_tiles[index].fetch(job.chroma[index].in, job.border);
  }
  wait_for_tiles();
  if (Luma::Tile::touches_a_side(job.luma.in) || Chroma::Tile::touches_a_side(job.chroma[0].in)) {
    luma_tile.extend_border(job.luma.in, job.border);
#pragma unroll
    for (int index = 0; index < kChromaPlanes; ++index) {
      chroma_tiles[index].extend_border(job.chroma[index].in, job.border);
    }
    __syncthreads();
  }

  Luma luma(luma_tile, job.luma.in, job.luma.weights);
  if ((job.luma.in.width | job.luma.in.height) % 2 == 1) {
    Patches::repeat_last_pixels(luma, job.luma.in);
  }
  Chroma first(chroma_tiles[0], job.chroma[0].in, job.chroma[0].weights);
  if constexpr (kChromaPlanes == 2) {
    Chroma second(chroma_tiles[1], job.chroma[1].in, job.chroma[1].weights);
    Patches::clamp(job, luma, first, second);
    second.store(job.chroma[1].out);
  } else {
    Patches::clamp(job, luma, first, first);
  }
  first.store(job.chroma[0].out);
  luma.store(job.luma.out);
}

SmallPlane small_plane(const Plane& in, const Plane& out, const PlaneConvolution& plan) {
  return {in, out, SmallWeights(plan.weights)};
}

bool fits_3x3(const Weights& weights) { return weights.width <= 3 && weights.height <= 3; }

}  // namespace

void convolve_in_registers(const Plane& in, const Plane& out, const PlaneConvolution& plan,
                           Border border, Queue queue) {
  with_layout(in, [&](auto layout) {
    using Sample = typename decltype(layout)::Sample;
    constexpr int kChannels = decltype(layout)::kChannels;
    constexpr int kPixels = kChannels == 1 ? 8 : 4;
    // Two channels are always subsampled chroma, whose weights are small.
    using Narrow = SmallPatch<Sample, kChannels, kPixels, 4, 3>;
    using Broad = SmallPatch<Sample, kChannels, kPixels, 4, kChannels == 2 ? 3 : kMaxRegisterSide>;
    Launch{kConvolving, Narrow::grid(in), kPatchThreads, queue}(
        fits_3x3(plan.weights) ? plane_kernel<Narrow> : plane_kernel<Broad>,
        small_plane(in, out, plan), Rounding(plan), border);
  });
}

void convolve_in_registers(const Image& in, const Image& out, const Convolution& convolution,
                           const Gamut& gamut, CudaStream stream) {
  const auto plane = [&](int index) {
    return small_plane(in.plane(index), out.plane(index), convolution.planes.at(index));
  };
  const auto bias = [&](int index) {
    return static_cast<float>(convolution.planes.at(std::min(index, in.plane_count() - 1)).bias);
  };
  const Gamut of_sums =
      gamut.for_sums(kSumScale, {bias(0), bias(1), bias(2)}, kFirstWithoutFraction);
  const auto launch = [&](auto sample, auto chroma_planes) {
    using Sample = decltype(sample);
    constexpr int kPlanes = decltype(chroma_planes)::value;
    Launch{kConvolving,
           YuvPatches<Sample, kPlanes, 3>::Luma::grid(in.plane(0)),
           kPatchThreads,
           {stream}}(fits_3x3(convolution.planes.front().weights)
                         ? yuv_kernel<Sample, kPlanes, 3>
                         : yuv_kernel<Sample, kPlanes, kMaxRegisterSide>,
                     YuvJob{plane(0), {plane(1), plane(kPlanes)}, of_sums, convolution.border});
  };
  const auto launch_for = [&](auto sample) {
    in.plane_count() == 2 ? launch(sample, std::integral_constant<int, 1>{})
                          : launch(sample, std::integral_constant<int, 2>{});
  };
  in.plane(0).sample_bytes() == 2 ? launch_for(std::uint16_t{}) : launch_for(std::uint8_t{});
}

}  // namespace cudavision::cuda
