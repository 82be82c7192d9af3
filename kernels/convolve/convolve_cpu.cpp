// A frame is cut into regions. A thread makes the sums of all planes of one, and then stores them.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "convolve/convolve.h"
#include "convolve/sums_cpu.h"
#include "core/parallel.h"
#include "core/real_row.h"

namespace cudavision::cpu {
namespace {

enum class SumMethod : std::uint8_t { kDirect, kTerms, kFft };

struct PlaneSchedule {
  SumMethod method = SumMethod::kDirect;
  FftTile tile;
  std::shared_ptr<const Spectrum> spectrum;
};

struct RegionSchedule {
  int width = 0;  // even, so that no chroma sample lies in two regions
  int height = 0;
  std::array<PlaneSchedule, kMaxPlanes> planes{};
  double cost = 0;  // in products of a direct sum
};

// Finds the size of regions, and the method for each plane, that cost least.
class RegionScheduler {
 public:
  RegionScheduler(const Image& shape, const Convolution& convolution)
      : shape_(shape), convolution_(convolution) {
    for (int index = 0; index < shape.plane_count(); ++index) {
      const PlaneConvolution& plan = convolution.planes.at(index);
      products_.at(index) = static_cast<double>(
          std::ranges::count_if(plan.weights.values, [](double weight) { return weight != 0; }));
      needs_double_ |= convolution.samples == SampleKind::kLevels &&
                       plan.weights.gain() * std::numeric_limits<float>::epsilon() > plan.tolerance;
    }
  }

  [[nodiscard]] RegionSchedule cheapest() const {
    // Memory is read fastest in long rows, for which the caches have room only with few of them.
    const int rows = convolution_.planes[0].weights.height;
    const bool is_flat = rows <= kFewestRows / 2;
    RegionSchedule best = with_size((is_flat ? 4 : 1) * kRowSamples / shape_.plane(0).channels,
                                    is_flat ? kFewestRows / 2 : std::max(rows, kFewestRows));
    for (int across = kShortestTile; across <= FftTile::kLongestSide; across *= 2) {
      for (int down = kShortestTile; down <= FftTile::kLongestSide; down *= 2) {
        const int width = 2 * room_in(across, &Weights::width, &Plane::shift_x);
        const int height = room_in(down, &Weights::height, &Plane::shift_y);
        if (width > 0 && height > 0) {
          best = std::min(best, with_size(width, height),
                          [](const auto& one, const auto& other) { return one.cost < other.cost; });
        }
      }
    }
    return best;
  }

 private:
  static constexpr int kRowSamples = 1024;
  static constexpr int kFewestRows = 16;
  static constexpr int kShortestTile = 32;
  // What it costs to start on a region's plane, to load a sample, and to take one through the FFT.
  static constexpr double kRegionCost = 20000;
  static constexpr double kLoadCost = 3;
  static constexpr double kFftCost = 50;
  static constexpr double kCostDownAColumn = 1.5;  // its rows do not stay in the nearest cache

  // The pixels along one axis that a tile makes, where a subsampled plane has a tile as much
  // shorter.
  [[nodiscard]] int room_in(int side, int Weights::* length, int Plane::* subsampling) const {
    int room = side;
    for (int index = 0; index < shape_.plane_count(); ++index) {
      const int step = 1 << shape_.plane(index).*subsampling;
      room = std::min(room, side - (convolution_.planes[index].weights.*length - 1) * step);
    }
    return room;
  }

  [[nodiscard]] RegionSchedule with_size(int width, int height) const {
    RegionSchedule schedule{round_up(std::min(width, shape_.width()), 2),
                            round_up(std::min(height, shape_.height()), 2)};
    const double regions = 1.0 * divide_up(shape_.width(), schedule.width) *
                           divide_up(shape_.height(), schedule.height);
    for (int index = 0; index < shape_.plane_count(); ++index) {
      const Plane& plane = shape_.plane(index);
      const PlaneConvolution& plan = convolution_.planes[index];
      const FloatPatch sums{nullptr, schedule.width >> plane.shift_x,
                            schedule.height >> plane.shift_y, plane.channels};
      const FftTile tile = FftTile::covering(sums.width, sums.height, plan.weights, needs_double_);
      const double samples = 1.0 * plane.row_samples() * plane.height;
      const double widening = (sums.width + plan.weights.width - 1.0) / sums.width;
      const double heightening = (sums.height + plan.weights.height - 1.0) / sums.height;
      const double term_products =
          kCostDownAColumn * plan.weights.height * widening + plan.weights.width;

      constexpr double kNever = std::numeric_limits<double>::infinity();
      const std::array costs{
          // in the order of SumMethod
          needs_double_ ? kNever : samples * products_.at(index),
          needs_double_ || plan.terms.empty()
              ? kNever
              : samples * static_cast<double>(plan.terms.size()) * (term_products + kLoadCost),
          std::max(tile.width, tile.height) > FftTile::kLongestSide
              ? kNever
              : regions * 2 * tile.width * tile.height * sums.colors() * kFftCost};
      const auto* least = std::ranges::min_element(costs);
      schedule.planes.at(index) = {static_cast<SumMethod>(least - costs.begin()), tile};
      schedule.cost +=
          *least + regions * kRegionCost + samples * widening * heightening * kLoadCost;
    }
    return schedule;
  }

  const Image& shape_;
  const Convolution& convolution_;
  std::array<double, kMaxPlanes> products_{};
  // The weights are so large that a float's rounding would show in the levels.
  bool needs_double_ = false;
};

// With a row to spare, for the pixels that stand in below a frame of odd height.
FloatPatch patch_in(std::vector<float>& memory, int width, int height, int channels) {
  FloatPatch patch{nullptr, width, height, channels};
  memory.resize(std::max<std::size_t>(memory.size(), patch.pitch() * (height + 1)));
  patch.data = memory.data();
  return patch;
}

// Fills the patch with the samples from (left, top) on, which may lie outside the plane.
void load_patch(const Plane& in, int left, int top, const Convolution& convolution,
                const FloatPatch& patch) {
  const int channels = in.channels;
  const int first = std::max(left, 0);
  const int last = std::min(left + patch.width, in.width);
  with_samples(in, convolution.samples, [&]<class FlatLayout>(FlatLayout /*layout*/) {
    on_this_thread(0, patch.height, [=, border = convolution.border](int y) {
      const auto row = FlatLayout::row(in, inside(top + y, in.height, border));
      const auto copy = [&](int from, int to, int pixels) {
        const auto samples = row.from(from * channels);
        float* __restrict floats = patch.row(y) + (to - left) * channels;
        for (int index = 0; index < pixels * channels; ++index) {
          floats[index] = samples[index];
        }
      };
      copy(first, first, last - first);
      for (int x = left; x < first; ++x) {
        copy(inside(x, in.width, border), x, 1);
      }
      for (int x = last; x < left + patch.width; ++x) {
        copy(inside(x, in.width, border), x, 1);
      }
    });
  });
}

bool is_finite(const FloatPatch& patch) {
  for (int y = 0; y < patch.height; ++y) {
    if (!std::all_of(patch.row(y), patch.row(y) + patch.row_samples(),
                     [](float sample) { return std::isfinite(sample); })) {
      return false;
    }
  }
  return true;
}

using RegionSums = std::array<FloatPatch, kMaxPlanes>;

// Runs of blocks are taken apart first. Among interleaved samples, the compiler would work each
// block out several times over.
template <int kAcross, int kDown, int kChromaChannels>
class BlockRun {
 public:
  static constexpr int kBlocks = FloatPatch::kRun / 2;

  static void clamp_all(const Gamut& gamut, const RegionSums& sums) {
    on_this_thread(0, sums[1].height, [gamut, sums](int y) {
      for (int first = 0; first < sums[1].width; first += kBlocks) {
        BlockRun run;
        run.pair_with(sums, first, y, [](float& own, float in_row) { own = in_row; });
        run.clamp(gamut);
        run.pair_with(sums, first, y, [](float own, float& in_row) { in_row = own; });
      }
    });
  }

 private:
  static constexpr int kPixels = kAcross * kDown;

  template <class Move>
  void pair_with(const RegionSums& sums, int first, int y, const Move& move) {
    const auto pair_with_row = [&](float* row, int step, int part) {
      for (int x = 0; x < kBlocks; ++x) {
        for (int index = 0; index < step; ++index) {
          move(parts_[part + index][x], row[(first + x) * step + index]);
        }
      }
    };
    for (int row = 0; row < kDown; ++row) {
      pair_with_row(sums[0].row(y * kDown + row), kAcross, row * kAcross);
    }
    for (int plane = 0; plane < 2 / kChromaChannels; ++plane) {
      pair_with_row(sums[1 + plane].row(y), kChromaChannels, kPixels + plane);
    }
  }

  void clamp(const Gamut& gamut) {
    for (int x = 0; x < kBlocks; ++x) {
      Gamut::Block block(gamut, parts_[kPixels][x], parts_[kPixels + 1][x]);
#pragma GCC unroll 4
      for (int pixel = 0; pixel < kPixels; ++pixel) {
        parts_[pixel][x] = block.clamp_luma(parts_[pixel][x]);
      }
      parts_[kPixels][x] = block.u();
      parts_[kPixels + 1][x] = block.v();
    }
  }

  std::array<std::array<float, kBlocks>, kPixels + 2> parts_;  // each pixel's Y, then U and V
};

void clamp_to_gamut(const Gamut& gamut, const Plane& chroma, const RegionSums& sums) {
  // Past the frame's edge, the last pixel stands in.
  const FloatPatch& luma = sums[0];
  for (int y = 0; y < luma.height; ++y) {
    luma.row(y)[luma.width] = luma.row(y)[luma.width - 1];
  }
  std::copy_n(luma.row(luma.height - 1), luma.width + 1, luma.row(luma.height));
  if (chroma.channels == 2) {
    BlockRun<2, 2, 2>::clamp_all(gamut, sums);
  } else if (chroma.shift_y == 1) {
    BlockRun<2, 2, 1>::clamp_all(gamut, sums);
  } else if (chroma.shift_x == 1) {
    BlockRun<2, 1, 1>::clamp_all(gamut, sums);
  } else {
    BlockRun<1, 1, 1>::clamp_all(gamut, sums);
  }
}

void store_patch(const FloatPatch& sums, float low, float high, SampleKind kind, const Plane& out,
                 int left, int top) {
  with_samples(out, kind, [&]<class FlatLayout>(FlatLayout /*layout*/) {
    on_this_thread(0, sums.height, [=](int y) {
      const auto target = FlatLayout::row(out, top + y).from(left * out.channels);
      const float* __restrict row = sums.row(y);
      for (int index = 0; index < sums.row_samples(); ++index) {
        target.set_nearest(index, clamped(row[index], low, high));
      }
    });
  });
}

void keep_alpha(const Plane& in, const Plane& out, const Box& box) {
  on_this_thread(box.top, box.bottom, [=](int y) {
    constexpr std::uint32_t kAlpha = 0xFFU << 24;
    const auto from = in.samples<std::uint8_t, true>(y);
    const auto to = out.samples<std::uint8_t, true>(y);
    for (int x = box.left; x < box.right; ++x) {
      to.set_pixel<4>(x, (to.pixel<4>(x) & ~kAlpha) | (from.pixel<4>(x) & kAlpha));
    }
  });
}

void convolve_region(const Image& in, const Image& out, const Convolution& convolution,
                     const RegionSchedule& schedule, const Box& region) {
  thread_local std::vector<float> source_memory;
  thread_local std::array<std::vector<float>, kMaxPlanes> sums_memory;
  RegionSums sums{};
  for (int index = 0; index < in.plane_count(); ++index) {
    const Plane& plane = in.plane(index);
    const PlaneConvolution& plan = convolution.planes[index];
    const PlaneSchedule& how = schedule.planes.at(index);
    const int width = divide_up(region.width(), 1 << plane.shift_x);
    const int height = divide_up(region.height(), 1 << plane.shift_y);
    const FloatPatch source = patch_in(source_memory, width + plan.weights.width - 1,
                                       height + plan.weights.height - 1, plane.channels);
    load_patch(plane, (region.left >> plane.shift_x) - plan.weights.width / 2,
               (region.top >> plane.shift_y) - plan.weights.height / 2, convolution, source);
    sums.at(index) = patch_in(sums_memory.at(index), width, height, plane.channels);
    if (how.method == SumMethod::kFft &&
        (convolution.samples == SampleKind::kLevels || is_finite(source))) {
      sum_by_fft(source, *how.spectrum, plan.bias, sums.at(index));
    } else if (how.method == SumMethod::kTerms) {
      sum_by_terms(source, plan, sums.at(index));
    } else {
      sum_directly(source, plan, sums.at(index));
    }
  }
  if (convolution.gamut) {
    clamp_to_gamut(*convolution.gamut, in.plane(1), sums);
  }
  for (int index = 0; index < out.plane_count(); ++index) {
    const Plane& plane = out.plane(index);
    const PlaneConvolution& plan = convolution.planes[index];
    store_patch(sums.at(index), convolution.gamut ? 0 : plan.low,
                convolution.gamut ? static_cast<float>(plane.max_level) : plan.high,
                convolution.samples, plane, region.left >> plane.shift_x,
                region.top >> plane.shift_y);
  }
  if (in.plane(0).channels == 4) {
    keep_alpha(in.plane(0), out.plane(0), region);
  }
}

}  // namespace

void convolve(const Image& in, const Image& out, const Convolution& convolution) {
  RegionSchedule schedule = RegionScheduler(in, convolution).cheapest();
  for (int index = 0; index < in.plane_count(); ++index) {
    if (PlaneSchedule& how = schedule.planes.at(index); how.method == SumMethod::kFft) {
      how.spectrum = spectrum_of(convolution.planes[index], how.tile);
    }
  }
  const int columns = divide_up(in.width(), schedule.width);
  const int regions = columns * divide_up(in.height(), schedule.height);
  constexpr double kProductsLikeASample = 8;
  const auto work = static_cast<int>(schedule.cost / regions / kProductsLikeASample);
  for_each_task(regions, work, [&](int index) {
    const int left = index % columns * schedule.width;
    const int top = index / columns * schedule.height;
    convolve_region(in, out, convolution, schedule,
                    {left, top, std::min(left + schedule.width, in.width()),
                     std::min(top + schedule.height, in.height())});
  });
}

}  // namespace cudavision::cpu
