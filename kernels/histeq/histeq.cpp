#include "histeq/histeq.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <limits>
#include <stdexcept>

#include "histeq/plan.h"
#include "planes/planes.h"

namespace cudavision {
namespace {

// Where the parts of the scratch begin, in bytes. The counts come first.
struct ScratchLayout {
  ScratchLayout(const Image& shape, const HisteqParams& params)
      : tiles(params.method == HisteqMethod::kGlobal ? 1 : params.tiles) {
    constexpr int kMostCounts = 1 << 24;
    const int levels = shape.levels().max + 1;
    const int most = std::min(kMaxHisteqTiles, static_cast<int>(std::sqrt(kMostCounts / levels)));
    if (tiles < 1 || tiles > most) {
      throw std::invalid_argument(std::format("tiles is {}, but must be from 1 to {} for {}.",
                                              tiles, most, shape.format().name));
    }
    const std::size_t frames = shape.plane(0).stack.frames;
    const std::size_t all_tiles = frames * tiles * tiles;
    const std::size_t entries = all_tiles * levels;
    smoothed = entries * sizeof(std::uint32_t);
    curves = smoothed + entries * sizeof(float);
    const std::size_t entries_past_last_tile = std::size_t{1} * (tiles + 1) * levels;
    finished_blocks = curves + (entries + entries_past_last_tile) * sizeof(std::uint16_t);
    progress = finished_blocks + sizeof(std::uint32_t) * all_tiles;
    end = progress + sizeof(std::uint32_t) * frames;
  }

  int tiles;
  std::size_t smoothed;
  std::size_t curves;
  std::size_t finished_blocks;
  std::size_t progress;
  std::size_t end;
};

}  // namespace

std::size_t histeq_scratch_bytes(const Image& shape, const HisteqParams& params) {
  return ScratchLayout(shape, params).end;
}

HisteqPlan::HisteqPlan(const Image& in, const HisteqParams& params, std::uint8_t* scratch)
    : is_global(params.method == HisteqMethod::kGlobal),
      levels(in.levels()),
      clip(std::numeric_limits<std::uint32_t>::max()),
      smoothing(static_cast<float>(params.smoothing)) {
  const ScratchLayout layout(in, params);
  counts = reinterpret_cast<std::uint32_t*>(scratch);
  smoothed = reinterpret_cast<float*>(scratch + layout.smoothed);
  curves = scratch + layout.curves;
  finished_blocks = reinterpret_cast<std::uint32_t*>(scratch + layout.finished_blocks);
  progress = reinterpret_cast<std::uint32_t*>(scratch + layout.progress);

  // If either side needs padding, OpenCV pads both.
  tiles = layout.tiles;
  const int padding = in.width() % tiles != 0 || in.height() % tiles != 0 ? 1 : 0;
  tile_width = in.width() / tiles + padding;
  tile_height = in.height() / tiles + padding;
  if (!is_global && params.clip_limit > 0) {
    const double limit = std::min(params.clip_limit, kMaxClipLimit) * (tile_width * tile_height) /
                         (levels.white - levels.black + 1);
    clip = std::max(static_cast<std::uint32_t>(limit), 1U);
  }
}

void histeq(const Image& in, const Image& out, const HisteqParams& params, std::uint8_t* scratch,
            const Executor& executor) {
  if (executor.stream) {
    cuda::equalize(in, out, params, scratch, *executor.stream);
    return;
  }
  cpu::equalize_luma(in, out, params, scratch);
  for (int index = in.luma_plane_count(); index < in.plane_count(); ++index) {
    cpu::copy_plane(in.plane(index), out.plane(index));
  }
}

}  // namespace cudavision
