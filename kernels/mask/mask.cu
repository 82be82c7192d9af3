#include <cub/block/block_reduce.cuh>

#include "core/topmost.cuh"
#include "luma/luma.cuh"
#include "mask/passes.h"

namespace cudavision::cuda {
namespace {

template <class Sample, int kChannels>
using Filling = Pointwise<VectorRun<Sample, kChannels>>;

template <class Sample, int kChannels>
__global__ void __launch_bounds__(Filling<Sample, kChannels>::kThreads)
    fill_kernel(const __grid_constant__ MaskedPlane plane) {
  using Run = VectorRun<Sample, kChannels>;
  using Weights = PixelRun<std::uint8_t, 1, Run::kPixels>;
  static_assert(Stencil::kSquare % Run::kPixels == 0);
  const Overlap overlap;
  const typename Filling<Sample, kChannels>::Share share(plane.in);
  share.transform(plane.out, [&](const Run& run, int x, int y) {
    Run filled = run;
    const auto fill = [&](const auto& new_level) {
#pragma unroll
      for (int index = 0; index < Run::kSamples; ++index) {
        if (index % kChannels < 3) {
          filled.set(index, new_level(index, plane.color[index % kChannels]));
        }
      }
    };
    const int summary = plane.stencil.summary_at(x, y);
    if (summary == 255) {
      fill([](int, float color) { return nearest_level(color); });
    } else if (summary == Stencil::kMixed) {
      // The stencil's rows are padded to whole runs.
      const Weights weights = Weights::load(plane.stencil.weights, x, y, Wide<true>{});
      fill([&](int index, float color) {
        return covered(run.as_float(index), color, weights.as_float(index / kChannels));
      });
    }
    return filled;
  });
}

template <class Sample>
__global__ void __launch_bounds__(kBoxThreads)
    measure_kernel(Plane in, const __grid_constant__ Patches patches) {
  using Reduce = cub::BlockReduce<std::uint64_t, kBoxThreads>;
  __shared__ typename Reduce::TempStorage storage[3];
  const int index = static_cast<int>(blockIdx.y);
  const int cell = static_cast<int>(blockIdx.z);
  const Patch& patch = patches.list[index];
  if (cell >= patch.columns * patch.rows) {
    return;
  }
  const Box box = patch.cell(cell);
  std::uint64_t sums[3]{};
  for_each_own_pixel(box, [&](int x, int y) {
#pragma unroll
    for (int channel = 0; channel < 3; ++channel) {
      sums[channel] += channel < in.channels ? in.samples<Sample>(y)[x * in.channels + channel] : 0;
    }
  });
#pragma unroll
  for (int channel = 0; channel < 3; ++channel) {
    const std::uint64_t sum = Reduce(storage[channel]).Sum(sums[channel]);
    if (threadIdx.x == 0 && sum > 0) {
      atomicAdd(&patches.cell_of(index, cell).sums[channel], sum);
    }
  }
}

__global__ void __launch_bounds__(kBoxThreads)
    average_kernel(const __grid_constant__ Patches patches) {
  const int index = static_cast<int>(blockIdx.x);
  const Patch& patch = patches.list[index];
  for (int cell = static_cast<int>(threadIdx.x); cell < patch.columns * patch.rows;
       cell += kBoxThreads) {
    patches.turn_sums_into_means(index, cell);
  }
}

template <class Sample>
__device__ void paint_pixel(const MaskedPlane& plane, const Patches& patches, int index, int x,
                            int y) {
  const Patch& patch = patches.list[index];
  const int column = patches.cell_along(x - patch.left, patch.box().width(), patch.columns);
  const float t = place_in_cell(x - patch.left, patch.box().width(), patch.columns, column);
  const Stroke stroke = patches.stroke(plane, index, column, y);
  const int weight = patches.paint == Paint::kOriginal ? 0
                     : patch.is_solid                  ? 255
                                                       : plane.stencil.weight_at(x, y);
  const auto source = plane.in.samples<Sample>(y).from(x * plane.in.channels);
  const auto target = plane.out.samples<Sample>(y).from(x * plane.in.channels);
#pragma unroll
  for (int channel = 0; channel < 3; ++channel) {
    if (channel < plane.in.channels) {
      target.set(channel,
                 covered(source[channel], stroke.at(channel, t), static_cast<float>(weight)));
    }
  }
}

template <class Sample>
__global__ void __launch_bounds__(kBoxThreads)
    paint_kernel(const __grid_constant__ MaskedPlane plane,
                 const __grid_constant__ Patches patches) {
  for_each_topmost_pixel(
      patches.count, [&](int index) { return patches.list[index].box(); },
      [&](int index, int x, int y) { paint_pixel<Sample>(plane, patches, index, x, y); });
}

constexpr int kRegionThreads = 256;

template <class View>
__global__ void __launch_bounds__(kRegionThreads)
    region_kernel(View ins, View outs, RegionFill fill) {
  using Run = LumaRun<View>;
  using Levels = PixelRun<std::uint8_t, 1, Run::kPixels>;
  const View in = ins.of_frame(blockIdx.z);
  const View out = outs.of_frame(blockIdx.z);
  const Plane region = fill.region.at(blockIdx.z, 0);
  const unsigned runs_per_row = divide_up(in.width, Run::kPixels);
  const unsigned index = blockIdx.x * kRegionThreads + threadIdx.x;
  const int x = static_cast<int>(index % runs_per_row) * Run::kPixels;
  const int y = static_cast<int>(index / runs_per_row);
  if (y >= in.height) {
    return;
  }
  with_access(Run::fits(in, x) && Run::fits(out, x) && Levels::fits(region, x), [&](auto access) {
    const Levels levels = Levels::load(region, x, y, access);
    Run run = Run::load(in, x, y, access);
#pragma unroll
    for (int i = 0; i < Run::kPixels; ++i) {
      int component = 0;
      run.change(i, [&](int level) { return fill.filled(level, component++, levels.as_float(i)); });
    }
    run.store(out, x, y, access);
  });
}

}  // namespace

void fill_by_stencil(const MaskedPlane& plane, Queue queue) {
  with_layout(plane.in, [&](auto layout) {
    using Sample = typename decltype(layout)::Sample;
    constexpr int kChannels = decltype(layout)::kChannels;
    Filling<Sample, kChannels>::launch("fill the mask", plane.in, queue)(
        fill_kernel<Sample, kChannels>, plane);
  });
}

void measure_cells(const Plane& in, const Patches& patches, CudaStream stream) {
  dim3 grid =
      grid_for_boxes(patches.count, [&](int index) { return patches.list.at(index).cell(0); }, 32);
  grid.z = patches.most_cells;
  Launch{"measure the mask's cells", grid, kBoxThreads, {stream}}(
      in.sample_bytes() == 1 ? measure_kernel<std::uint8_t> : measure_kernel<std::uint16_t>, in,
      patches);
  Launch{"average the mask's cells", patches.count, kBoxThreads, {stream}}(average_kernel, patches);
}

void paint_patches(const MaskedPlane& plane, const Patches& patches, CudaStream stream) {
  const dim3 grid =
      grid_for_boxes(patches.count, [&](int index) { return patches.list.at(index).box(); });
  Launch{"paint the mask", grid, kBoxThreads, {stream}}(
      plane.in.sample_bytes() == 1 ? paint_kernel<std::uint8_t> : paint_kernel<std::uint16_t>,
      plane, patches);
}

void fill_region(const Image& in, const Image& out, const RegionFill& fill, CudaStream stream) {
  with_luma(in, [&]<class View>(const View& source, auto /*layout*/) {
    if constexpr (sizeof(typename View::Sample) == 1) {
      const int runs = divide_up(source.width, LumaRun<View>::kPixels) * source.height;
      const dim3 grid(divide_up(runs, kRegionThreads), 1, source.frames());
      Launch{"fill the mask", grid, kRegionThreads, {stream}}(region_kernel<View>, source,
                                                              View(out), fill);
    }
  });
}

}  // namespace cudavision::cuda
