#include "tensor/filters.h"

#include <algorithm>
#include <functional>

#include "core/parallel.h"
#include "gray/gray.h"
#include "mask/passes.h"
#include "options/filter_options.h"
#include "planes/planes.h"
#include "tensor/per_pixel.h"

namespace cudavision::tensor {
namespace {

// Which frames a call takes: on a GPU as many as one launch can, and on the CPU one.
using PartWork = std::function<void(const View& in, const View& out, int first_frame)>;

void for_each_part(const View& in, const View& out, const Executor& executor,
                   const PartWork& work) {
  if (!executor.stream) {
    cpu::for_each_task(in.frames, in.channels * in.width * in.height,
                       [&](int frame) { work(in.part(frame, 1), out.part(frame, 1), frame); });
    return;
  }
  constexpr int kMost = Stack::kMostPlanes / Stack::kMostLayers;
  for (int first = 0; first < in.frames; first += kMost) {
    const int count = std::min(kMost, in.frames - first);
    work(in.part(first, count), out.part(first, count), first);
  }
}

using ImageWork = std::function<void(const Image& in, const Image& out)>;

void in_color(const View& in, const View& out, const Executor& executor, const ImageWork& work) {
  for_each_part(in, out, executor, [&](const View& from, const View& to, int /*first*/) {
    work(from.in_color(), to.in_color());
  });
}

View channel_of(View view, int channel) {
  view.data += channel * view.channel_step;
  view.channels = 1;
  return view;
}

void in_layers(const View& in, const View& out, const Executor& executor, const ImageWork& work) {
  for_each_part(in, out, executor, [&](const View& from, const View& to, int /*first*/) {
    if (executor.stream || (!in.is_real() && in.is_interleaved())) {
      work(from.in_layers(), to.in_layers());
      return;
    }
    for (int channel = 0; channel < in.channels; ++channel) {
      work(channel_of(from, channel).in_layers(), channel_of(to, channel).in_layers());
    }
  });
}

// function_for(first) is the function for a part that starts at that frame.
void per_pixel(const View& in, const View& out, const Executor& executor,
               const std::function<PerPixel(int first)>& function_for) {
  for_each_part(in, out, executor, [&](const View& from, const View& to, int first) {
    executor.stream ? cuda::make_pixels(from, to, function_for(first), *executor.stream)
                    : cpu::make_pixels(from, to, function_for(first));
  });
}

void per_pixel(const View& in, const View& out, const Executor& executor,
               const PerPixel& function) {
  per_pixel(in, out, executor, [&](int /*first*/) { return function; });
}

// Scratch is cleared as rows of this many bytes.
constexpr int kScratchRow = 4096;

std::size_t whole_rows(std::size_t bytes) {
  return (bytes + kScratchRow - 1) / kScratchRow * kScratchRow;
}

// The curves of many frames take much memory, so a large batch goes in parts that share it.
int frames_equalized_at_once(const View& in, const HisteqParams& params) {
  constexpr int kMostTiles = 1 << 16;
  const int tiles = params.method == HisteqMethod::kGlobal ? 1 : params.tiles * params.tiles;
  return std::clamp(in.frames, 1, std::min(kMostTiles / tiles, Stack::kMostPlanes));
}

View luma_at(std::uint8_t* data, const View& shape) {
  return View::dense(data, SampleKind::kLevels, shape.frames, 1, shape.height, shape.width);
}

std::size_t luma_bytes(const View& shape) {
  return shape.is_real() ? whole_rows(luma_at(nullptr, shape).frame_step * shape.frames) : 0;
}

std::size_t curves_bytes(const View& shape, const HisteqParams& params) {
  const View part = luma_at(nullptr, shape).part(0, frames_equalized_at_once(shape, params));
  return whole_rows(cudavision::histeq_scratch_bytes(part.in_color(), params));
}

void equalize_levels(const View& in, const View& out, HisteqParams params, std::uint8_t* scratch,
                     const Executor& executor) {
  params.smoothing = 0;
  const int at_once = executor.stream ? frames_equalized_at_once(in, params) : 1;
  for (int first = 0; first < in.frames; first += at_once) {
    const int count = std::min(at_once, in.frames - first);
    const auto rows = static_cast<int>(curves_bytes(in.part(0, count), params) / kScratchRow);
    const Plane all{.data = scratch, .pitch = kScratchRow, .width = kScratchRow, .height = rows};
    executor.stream ? cuda::fill_plane(all, 0, {*executor.stream}) : cpu::fill_plane(all, 0);
    cudavision::histeq(in.part(first, count).in_color(), out.part(first, count).in_color(), params,
                       scratch, executor);
  }
}

}  // namespace

void gray(const View& in, const View& out, const Executor& executor) {
  in.is_real() ? per_pixel(in, out, executor, Gray{})
               : in_color(in, out, executor, [&](const Image& from, const Image& to) {
                   cudavision::gray(from, to, executor);
                 });
}

void gaussian(const View& in, const View& out, const GaussianParams& params,
              const Executor& executor) {
  const PlaneBlur blur = blur_for({}, params, in.kind);
  in_layers(in, out, executor, [&](const Image& from, const Image& to) {
    executor.stream ? cuda::blur_plane(from.plane(0), to.plane(0), blur, {*executor.stream})
                    : cpu::blur_plane(from.plane(0), to.plane(0), blur);
  });
}

void convolve(const View& in, const View& out, const Convolution& convolution,
              const TableFor& table_for, const Executor& executor) {
  View in_colors = in;
  View out_colors = out;
  if (in.is_real() && in.channels == 4) {  // whose alpha would be one more layer
    in_colors.channels = out_colors.channels = 3;
    per_pixel(channel_of(in, 3), channel_of(out, 3), executor, Normalized{{0, 0, 0}, {1, 1, 1}});
  }
  in_layers(in_colors, out_colors, executor, [&](const Image& from, const Image& to) {
    const std::uint8_t* table = executor.stream ? table_for(convolution, from) : nullptr;
    cudavision::convolve(from, to, convolution, table, nullptr, executor);
  });
}

void sobel(const View& in, const View& out, const SobelParams& params, const Executor& executor) {
  check_ranges(params);
  const auto gain_unless = [&](SobelOutput other) {
    return static_cast<float>(params.output == other ? 0 : params.scale);
  };
  in.is_real() ? per_pixel(in, out, executor,
                           Edges{gain_unless(SobelOutput::kY), gain_unless(SobelOutput::kX)})
               : in_color(in, out, executor, [&](const Image& from, const Image& to) {
                   cudavision::sobel(from, to, params, executor);
                 });
}

void zoom_ball(const View& in, const View& out, const ZoomBallParams& params,
               const Executor& executor) {
  check_ranges(params);
  if (!in.is_real()) {
    in_layers(in, out, executor, [&](const Image& from, const Image& to) {
      cudavision::zoom_ball(from, to, params, executor);
    });
    return;
  }
  for_each_ball_plane(in.in_layers(), out.in_layers(), params,
                      [&]<class Map>(int /*index*/, const Plane& /*in*/, const Plane& /*out*/,
                                     const Map& map, const Sampling& sampling) {
                        per_pixel(in, out, executor, Warped<Map>{map, sampling});
                      });
}

void remap(const View& in, const View& out, const Point<float>* map, Interpolation interpolation,
           const Executor& executor) {
  in.is_real() ? per_pixel(in, out, executor,
                           Warped<TableMap>{{map, in.width},
                                            black_outside(in.in_layers(), 0, interpolation)})
               : in_layers(in, out, executor, [&](const Image& from, const Image& to) {
                   cudavision::remap(from, to, map, interpolation, executor);
                 });
}

std::size_t histeq_scratch_bytes(const View& shape, const HisteqParams& params) {
  check_ranges(params);
  return 2 * luma_bytes(shape) + curves_bytes(shape, params);
}

void histeq(const View& in, const View& out, const HisteqParams& params, std::uint8_t* scratch,
            const Executor& executor) {
  check_ranges(params);
  if (!in.is_real()) {
    equalize_levels(in, out, params, scratch, executor);
    return;
  }
  const View before = luma_at(scratch, in);
  const View after = luma_at(scratch + luma_bytes(in), in);
  per_pixel(in, before, executor, LumaLevel{});
  equalize_levels(before, after, params, scratch + 2 * luma_bytes(in), executor);
  per_pixel(in, out, executor,
            [&](int first) { return Relit{before.part(first, 1), after.part(first, 1)}; });
}

void mask(const View& in, const View& out, const MaskParams& params, const Region& region,
          const Executor& executor) {
  for (const double component : params.color) {
    check_range("A part of color", component, 0, 1);
  }
  const float at_zero = params.cover == Cover::kInside ? 0 : 1;
  const float per_unit = (1 - 2 * at_zero) / region.full;
  if (in.is_real()) {
    const auto [red, green, blue] = params.color;
    const double first =
        in.channels == 1 ? kLumaRed * red + kLumaGreen * green + kLumaBlue * blue : red;
    const std::array color{static_cast<float>(first), static_cast<float>(green),
                           static_cast<float>(blue)};
    per_pixel(in, out, executor, [&](int frame) {
      return Filled{region.view.part(frame, 1), at_zero, per_unit, color};
    });
    return;
  }
  for_each_part(in, out, executor, [&](const View& in_part, const View& out_part, int first) {
    const Image from = in_part.in_color();
    const Image to = out_part.in_color();
    RegionFill fill{region.view.part(first, in_part.frames).in_color().plane(0), 255 * at_zero,
                    std::rint(255 * per_unit)};
    std::ranges::copy(components_of(params.color, from.format(), {}), fill.color.begin());
    executor.stream ? cuda::fill_region(from, to, fill, *executor.stream)
                    : cpu::fill_region(from, to, fill);
  });
}

void normalize(const View& in, const View& out, const std::array<double, 3>& mean,
               const std::array<double, 3>& std, const Executor& executor) {
  Normalized normalized{};
  for (int channel = 0; channel < 3; ++channel) {
    normalized.mean.at(channel) = static_cast<float>(mean.at(channel));
    normalized.per_std.at(channel) = static_cast<float>(1 / std.at(channel));
  }
  per_pixel(in, out, executor, normalized);
}

}  // namespace cudavision::tensor
