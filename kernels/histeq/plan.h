// The tiles, the scratch and the maths of equalisation, for both back ends. `global` is one tile.
// Padding, clipping and the single-precision steps are OpenCV's, so that the results are its own.
#pragma once

#include <cmath>

#include "core/geometry.h"
#include "gather/gather.h"
#include "histeq/histeq.h"

namespace cudavision {

// Of one tile's clipped histogram.
struct HistogramSums {
  std::uint32_t total;
  std::uint32_t darkest;  // the count of the lowest level that occurs
};

struct HisteqPlan {
  HisteqPlan(const Image& in, const HisteqParams& params, std::uint8_t* scratch);

  bool is_global;
  int tiles;  // along each side
  int tile_width;
  int tile_height;
  Levels levels;
  std::uint32_t clip;
  float smoothing;

  // Each has level_count() entries a tile, frame after frame. Counts are zero between frames.
  std::uint32_t* counts;
  float* smoothed;
  void* curves;                    // as samples
  std::uint32_t* finished_blocks;  // one a tile
  std::uint32_t* progress;         // one a frame

  [[nodiscard]] CUDAVISION_PORTABLE int level_count() const { return levels.max + 1; }

  // Past the frame's right and bottom, tiles hold its mirror image.
  [[nodiscard]] CUDAVISION_PORTABLE Box tile(int index) const {
    const int left = index % tiles * tile_width;
    const int top = index / tiles * tile_height;
    return {left, top, left + tile_width, top + tile_height};
  }

  // Samples below black count as black and those above white as white, as they would in the same
  // picture at full range.
  [[nodiscard]] CUDAVISION_PORTABLE std::uint32_t& count_of(int tile, int level) const {
    return counts[tile * level_count() + clamped(level, levels.black, levels.white)];
  }

  // Sets a tile's curve at `level`. `up_to` is the sum of its clipped counts up to that level.
  template <class Sample>
  CUDAVISION_PORTABLE void set_curve(int tile, int level, std::uint32_t up_to,
                                     HistogramSums sums) const {
    const int index = tile * level_count() + level;
    float height = is_global ? spread(level, up_to, sums) : spread_clipped(level, up_to, sums);
    if (smoothing > 0) {
      height += smoothing * (smoothed[index] - height);
    }
    smoothed[index] = height;
    static_cast<Sample*>(curves)[index] = levels.black + static_cast<int>(rintf(height));
  }

 private:
  // These give the height above black.
  [[nodiscard]] CUDAVISION_PORTABLE float spread(int level, std::uint32_t up_to,
                                                 HistogramSums sums) const {
    if (sums.darkest == sums.total) {
      return static_cast<float>(level - levels.black);
    }
    const float step = static_cast<float>(levels.white - levels.black) /
                       static_cast<float>(sums.total - sums.darkest);
    return static_cast<float>(larger(up_to, sums.darkest) - sums.darkest) * step;
  }

  // What clipping took is dealt out evenly to all levels, and the remainder at even distances.
  [[nodiscard]] CUDAVISION_PORTABLE float spread_clipped(int level, std::uint32_t up_to,
                                                         HistogramSums sums) const {
    const std::uint32_t area = tile_width * tile_height;
    const std::uint32_t bins = levels.white - levels.black + 1;
    const std::uint32_t bin = clamped(level, levels.black, levels.white) - levels.black;
    const std::uint32_t taken = area - sums.total;
    const std::uint32_t remainder = taken % bins;
    up_to += taken / bins * (bin + 1);
    up_to += remainder == 0 ? 0 : smaller(remainder, bin / (bins / remainder) + 1);
    return static_cast<float>(up_to) * (static_cast<float>(bins - 1) / static_cast<float>(area));
  }
};

template <class Sample>
struct GlobalCurve {
  CUDAVISION_PORTABLE explicit GlobalCurve(const HisteqPlan& plan, int frame = 0)
      : curve(static_cast<const Sample*>(plan.curves) + frame * plan.level_count()) {}

  CUDAVISION_PORTABLE int operator()(int level, int /*x*/, int /*y*/) const { return curve[level]; }

  const Sample* curve;
};

// Blends the curves of the four tiles whose centres are nearest.
template <class Sample>
class TiledCurves {
 public:
  explicit TiledCurves(const HisteqPlan& plan)
      : curves_(static_cast<const Sample*>(plan.curves)),
        level_count_(plan.level_count()),
        black_(plan.levels.black),
        tiles_(plan.tiles),
        per_tile_{1.F / static_cast<float>(plan.tile_width),
                  1.F / static_cast<float>(plan.tile_height)} {}

  [[nodiscard]] CUDAVISION_PORTABLE TiledCurves of_frame(unsigned frame) const {
    TiledCurves own = *this;
    own.curves_ += frame * tiles_ * tiles_ * stride();
    return own;
  }

  [[nodiscard]] CUDAVISION_PORTABLE Footing column_of(int x) const {
    return among_tiles(x, per_tile_.x);
  }
  [[nodiscard]] CUDAVISION_PORTABLE Footing row_of(int y) const {
    return among_tiles(y, per_tile_.y);
  }

  // Of the level in the curve of the top left tile.
  [[nodiscard]] CUDAVISION_PORTABLE int index_of(int level, int column, int row) const {
    return (row * tiles_ + column) * stride() + larger(level, black_);
  }

  // Where a fraction is 0 there may be no next tile. The scratch has room for one.
  [[nodiscard]] CUDAVISION_PORTABLE Neighbours around(int index) const {
    const Sample* top = curves_ + index;
    const Sample* bottom = top + tiles_ * stride();
    return {top[0], top[stride()], bottom[0], bottom[stride()]};
  }

  CUDAVISION_PORTABLE int operator()(int level, int x, int y) const {
    const Footing column = column_of(x);
    const Footing row = row_of(y);
    return blend<Sample, 1>(around(index_of(level, column.index, row.index)), column.fraction,
                            row.fraction);
  }

  // The entries of a curve.
  [[nodiscard]] CUDAVISION_PORTABLE int stride() const {
    return sizeof(Sample) == 1 ? 256 : level_count_;
  }

 private:
  [[nodiscard]] CUDAVISION_PORTABLE Footing among_tiles(int pixel, float per_tile) const {
    return footing(
        clamped(static_cast<float>(pixel) * per_tile - 0.5F, 0.F, static_cast<float>(tiles_ - 1)));
  }

  const Sample* curves_;
  int level_count_;
  int black_;
  int tiles_;
  Point<float> per_tile_;
};

}  // namespace cudavision
