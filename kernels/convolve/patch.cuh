// The few pixels that a thread convolves with small weights, and the block's tile that they are in.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "convolve/convolve.h"
#include "core/pixel_run.cuh"

namespace cudavision::cuda {

inline constexpr int kPatchWarps = 4;
inline constexpr int kPatchThreads = 32 * kPatchWarps;

// The bits of a level, read as a float, are that level times 2^-149. A GPU multiplies such numbers
// at full speed, so with weights that make up for most of it, no sample needs a conversion.
inline constexpr double kWeightScale = 0x1p100;
inline constexpr float kSumScale = 0x1p49F;

struct SmallWeights {
  static constexpr int kCentre = kMaxRegisterSide / 2;
  float values[kMaxRegisterSide][kMaxRegisterSide]{};

  explicit SmallWeights(const Weights& weights) {
    for (int y = 0; y < weights.height; ++y) {
      for (int x = 0; x < weights.width; ++x) {
        values[kCentre - weights.height / 2 + y][kCentre - weights.width / 2 + x] =
            static_cast<float>(weights.at(x, y) * kWeightScale);
      }
    }
  }
};

// kPixels by kRows pixels. A warp's patches lie side by side.
template <class Sample, int kChannels, int kPixels, int kRowCount, int kSide>
struct SmallPatch {
  static constexpr int kRows = kRowCount;
  static constexpr int kColors = smaller(kChannels, 3);
  static constexpr int kReach = kSide / 2;
  static constexpr int kPixelBytes = kChannels * sizeof(Sample);
  static constexpr int kTileWidth = 32 * kPixels;
  static constexpr int kTileHeight = kPatchWarps * kRows;
  using Run = PixelRun<Sample, kChannels, kPixels>;

  static dim3 grid(const Plane& plane) {
    const dim3 blocks(divide_up(plane.width, kTileWidth), divide_up(plane.height, kTileHeight),
                      plane.stack.count());
    return blocks;
  }
  __device__ static int tile_left() { return static_cast<int>(blockIdx.x) * kTileWidth; }
  __device__ static int tile_top() { return static_cast<int>(blockIdx.y) * kTileHeight; }
  // Within the tile.
  __device__ static int own_column() { return static_cast<int>(threadIdx.x % 32) * kPixels; }
  __device__ static int own_row() { return static_cast<int>(threadIdx.x / 32) * kRows; }

  // The stored bytes, with the rows in reach and a vector's margin on both sides.
  class Tile {
   public:
    // Starts the copy, which the block must wait for.
    __device__ void fetch(const Plane& in, Border border) {
      constexpr int kRowsAtOnce = kPatchThreads / kVectors;
      const auto first = static_cast<int>(threadIdx.x / kVectors);
      const int x =
          tile_left() * kPixelBytes + static_cast<int>(threadIdx.x % kVectors - 1) * kVector;
      const int rest = in.width * kPixelBytes - x;
      if (first >= kRowsAtOnce || x < 0 || rest <= 0) {
        return;
      }
      const int top = tile_top() - kReach;
      const bool is_wide = rest >= kVector && in.is_aligned(kVector) && in.is_dense();
      const auto place = [&](int row) { return bytes_ + (threadIdx.x + row * kVectors) * kVector; };
      if (is_wide && top >= 0 && top + kHeight <= in.height) {
        const std::uint8_t* source = in.row(top + first) + x;
#pragma unroll
        for (int row = 0; row < kHeight; row += kRowsAtOnce, source += kRowsAtOnce * in.pitch) {
          if (row + kRowsAtOnce <= kHeight || first + row < kHeight) {
            __pipeline_memcpy_async(place(row), source, kVector);
          }
        }
        return;
      }
      const int step = sizeof(Sample) == 1 ? in.sample_step : 1;
#pragma unroll 1
      for (int row = 0; first + row < kHeight; row += kRowsAtOnce) {
        const std::uint8_t* source =
            in.row(inside(top + first + row, in.height, border)) + x * step;
        is_wide ? __pipeline_memcpy_async(place(row), source, kVector)
                : copy_narrow(place(row), source, step, rest);
      }
    }

    [[nodiscard]] __device__ static bool touches_a_side(const Plane& in) {
      return tile_left() == 0 || tile_left() + kTileWidth + kReach > in.width;
    }

    // Fills the columns in reach that lie outside the plane from those inside it.
    __device__ void extend_border(const Plane& in, Border border) {
      struct Pixel {
        std::uint8_t bytes[kPixelBytes];
      };
#pragma unroll 1
      for (int index = static_cast<int>(threadIdx.x); index < kHeight * 2 * kReach;
           index += kPatchThreads) {
        const int row = index / (2 * kReach);
        const int beyond = index % (2 * kReach) - kReach;
        const int x = beyond < 0 ? beyond : in.width + beyond;
        if (x >= tile_left() - kReach && x < tile_left() + kTileWidth + kReach) {
          *at<Pixel>(row, x - tile_left()) =
              *at<Pixel>(row, inside(x, in.width, border) - tile_left());
        }
      }
    }

    template <class T>
    __device__ T* at(int row, int column) {
      return reinterpret_cast<T*>(bytes_ + (row * kVectors + 1) * kVector + column * kPixelBytes);
    }

   private:
    static constexpr int kVector = 16;
    static constexpr int kVectors = kTileWidth * kPixelBytes / kVector + 2;
    static constexpr int kHeight = kTileHeight + 2 * kReach;

    __noinline__ __device__ static void copy_narrow(std::uint8_t* to, const std::uint8_t* from,
                                                    int step, int count) {
      VectorRun<std::uint8_t, 1> vector{};
#pragma unroll
      for (int index = 0; index < kVector; ++index) {
        vector.set(index, from[min(index, count - 1) * step]);
      }
      *reinterpret_cast<VectorRun<std::uint8_t, 1>*>(to) = vector;
    }

    alignas(kVector) std::uint8_t bytes_[kHeight * kVectors * kVector];
  };

  float sums[kRows][kPixels][kColors]{};  // in levels divided by kSumScale
  Run runs[kRows];                        // the input, and so its alpha, until they are set

  __device__ SmallPatch(Tile& tile, const Plane& in, const SmallWeights& weights) {
    constexpr int kSideWords = divide_up(kReach * kPixelBytes, 4);
#pragma unroll
    for (int row = 0; row < kRows + 2 * kReach; ++row) {
      const Run* own = tile.template at<Run>(own_row() + row, own_column());
      const auto* words = reinterpret_cast<const std::uint32_t*>(own);
      const Run middle = *own;
      PixelRun<Sample, 1, Run::kSamples + 2 * kSideWords * Run::kPerWord> line;
#pragma unroll
      for (int word = -kSideWords; word < Run::kWords + kSideWords; ++word) {
        line.words[kSideWords + word] = levels_in<Sample>(
            word >= 0 && word < Run::kWords ? middle.words[word] : words[word], in);
      }
      if (row >= kReach && row < kReach + kRows) {
        runs[row - kReach] = kChannels == 4 ? middle : Run{};
      }
      add_line(row, weights, [&](int x, int color) {
        return __uint_as_float(line.sample(kSideWords * Run::kPerWord + x * kChannels + color));
      });
    }
  }

  __device__ void store(const Plane& out) const {
    const int x = tile_left() + own_column();
    const int top = tile_top() + own_row();
    const Plane own = out.at(blockIdx.z);
    with_access(Run::fits(own, x) && top + kRows <= out.height, [&](auto access) {
#pragma unroll
      for (int row = 0; row < kRows; ++row) {
        access ? runs[row].store(own, x, top + row, Wide<true>{})
               : store_narrow(runs[row], out, x, top + row);
      }
    });
  }

 private:
  template <class Line>
  __device__ void add_line(int row, const SmallWeights& weights, const Line& line) {
#pragma unroll
    for (int tap = 0; tap < kSide * kSide; ++tap) {
      const int dx = tap % kSide - kReach;
      const int dy = tap / kSide - kReach;
      if (const int y = row - kReach - dy; y >= 0 && y < kRows) {
        const float weight = weights.values[SmallWeights::kCentre + dy][SmallWeights::kCentre + dx];
#pragma unroll
        for (int index = 0; index < kPixels * kColors; ++index) {
          sums[y][index / kColors][index % kColors] +=
              weight * line(index / kColors + dx, index % kColors);
        }
      }
    }
  }

  // This is rare, and would fill the loop if it were inlined.
  __noinline__ __device__ static void store_narrow(Run run, const Plane& out, int x, int y) {
    if (y < out.height) {
      run.store(out.at(blockIdx.z), x, y, Wide<false>{});
    }
  }
};

}  // namespace cudavision::cuda
