// How a block of the blur on tensor cores moves its strip of a plane through shared memory, 16 rows
// at a time. Lengths along a row are in bytes. S is the kernel's Shape.
#pragma once

#include <cuda_pipeline_primitives.h>

#include <bit>

#include "core/border.h"
#include "core/pixel_run.cuh"

namespace cudavision::cuda {

inline constexpr int kStripRows = 16;
inline constexpr int kStripVector = 16;  // what a thread moves at once

// A pitch of an odd number of squares spreads a warp's reads of a square over all banks.
template <int kLeastBytes, int kPixelBytes>
struct StripRows {
  static constexpr int kBytes = kLeastBytes;
  static constexpr int kPitch = (divide_up(kBytes, 16 * kPixelBytes) | 1) * 16 * kPixelBytes;
  alignas(kStripVector) std::uint8_t bytes[kStripRows][kPitch];

  template <class T>
  __device__ T& at(int row, int byte) {
    return *reinterpret_cast<T*>(&bytes[row][byte]);
  }
};

// Rows' ends, unaligned planes and planes with gaps go sample by sample. These are rare, and would
// fill the loop if they were inlined. Samples move as they are stored, with their padding.
template <class Sample>
struct NarrowAccess {
  using Vector = VectorRun<Sample, 1>;

  __noinline__ __device__ static void load(Vector& vector, const Plane& in, int byte, int y) {
    vector = Vector::load(as_stored(in), byte / sizeof(Sample), y, Wide<false>{});
  }
  __noinline__ __device__ static void store(Vector vector, const Plane& out, int byte, int y) {
    vector.store(as_stored(out), byte / sizeof(Sample), y, Wide<false>{});
  }

  __device__ static Plane as_stored(const Plane& plane) {
    Plane stored = plane.at(blockIdx.z).flattened();
    stored.padding_bits = 0;
    stored.max_level = 0xFFFF;
    return stored;
  }
};

// The block's plane of a stack, up to the byte `limit` of each row.
template <class Sample>
struct StripSpan {
  std::uint8_t* data;
  int pitch;
  int end;
  unsigned wide_end;  // of the vectors that can move whole

  __device__ StripSpan(const Plane& stack, int limit) {
    const Plane plane = stack.at(blockIdx.z);
    data = plane.data;
    pitch = plane.pitch;
    end = min(plane.row_samples() * static_cast<int>(sizeof(Sample)), limit);
    const bool is_wide = plane.is_aligned(kStripVector) && plane.sample_step == sizeof(Sample);
    wide_end = is_wide ? end & -kStripVector : 0;
  }

  [[nodiscard]] __device__ bool is_wide(int byte) const {
    return static_cast<unsigned>(byte) < wide_end;
  }
  [[nodiscard]] __device__ std::uint8_t* at(int byte, int y) const {
    return data + byte + static_cast<std::ptrdiff_t>(y) * pitch;
  }
};

// Brings the rows top..end of the strip, with `margin` on both sides, and adds a border of `radius`
// pixels. Each row has its own threads, which are in one warp.
template <class S>
class StripReader {
 public:
  __device__ StripReader(const Plane& in, Border border, int margin, int radius, int top, int end)
      : in_(in),
        border_(border),
        y_(top + static_cast<int>(threadIdx.x / kThreadsPerRow)),
        end_(end),
        origin_(static_cast<int>(blockIdx.x) * S::kBytes - margin),
        span_(in, origin_ + S::kBytes + 2 * margin) {
    const int pixel_bytes = in.channels * sizeof(Sample);
    const int left = origin_ + margin;
    before_ = left < radius * pixel_bytes ? radius : 0;
    after_ = left + S::kBytes > (in.width - radius) * pixel_bytes ? radius : 0;
  }

  // Starts the copy of 16 more rows.
  __device__ void fetch_next(typename S::Input& input) {
    constexpr int kStride = kThreadsPerRow * kStripVector;
    const int row = static_cast<int>(threadIdx.x / kThreadsPerRow);
    const int first = static_cast<int>(threadIdx.x % kThreadsPerRow) * kStripVector;
    if (int y = y_; y < end_) {
      if (static_cast<unsigned>(y) >= static_cast<unsigned>(in_.height)) {
        y = inside(y, in_.height, border_);
      }
      const std::uint8_t* source = span_.at(origin_ + first, y);
      std::uint8_t* target = &input.bytes[row][first];
#pragma unroll
      for (int byte = 0; byte < S::Input::kBytes; byte += kStride) {
        if (span_.is_wide(origin_ + first + byte)) {
          __pipeline_memcpy_async(target + byte, source + byte, kStripVector);
        }
      }
      if (const int wide_end = static_cast<int>(span_.wide_end); wide_end < span_.end) {
#pragma unroll 1
        for (int byte = max(wide_end, origin_) + first; byte < span_.end; byte += kStride) {
          Narrow::load(input.template at<typename Narrow::Vector>(row, byte - origin_), in_, byte,
                       y);
        }
      }
    }
    __pipeline_commit();
    y_ += kStripRows;
  }

  // Waits for the oldest copy, and for the whole block.
  __device__ void complete(typename S::Input& input) const {
    __pipeline_wait_prior(S::kStages - 2);
    if (before_ + after_ > 0) {
      __syncwarp();
      add_border(input);
    }
    __syncthreads();
  }

 private:
  using Sample = typename S::Sample;
  using Narrow = NarrowAccess<Sample>;
  static constexpr int kThreadsPerRow = S::kThreads / kStripRows;

  // A warp fills the pixels outside the plane in the rows that it fetched. No output of the strip
  // needs one that lies, or whose source lies, outside those rows.
  __device__ void add_border(typename S::Input& input) const {
    struct alignas(S::kChannels == 3 ? 1 : S::kPixelBytes) Piece {
      std::uint8_t bytes[S::kPixelBytes];
    };
    constexpr int kRows = 32 / kThreadsPerRow;
    const int top = static_cast<int>(threadIdx.x / 32) * kRows;
    const int pixel_bytes = in_.channels * sizeof(Sample);
#pragma unroll 1
    for (int index = static_cast<int>(threadIdx.x % 32); index < before_ + after_; index += 32) {
      const int x = index - before_ + (index < before_ ? 0 : in_.width);
      const int from = inside(x, in_.width, border_) * pixel_bytes - origin_;
      const int to = x * pixel_bytes - origin_;
#pragma unroll 1
      for (int byte = 0; byte < pixel_bytes; byte += sizeof(Piece)) {
        if (max(static_cast<unsigned>(from + byte), static_cast<unsigned>(to + byte)) <
            S::Input::kBytes) {
          Piece pieces[kRows];
#pragma unroll
          for (int row = 0; row < kRows; ++row) {
            pieces[row] = input.template at<Piece>(top + row, from + byte);
          }
#pragma unroll
          for (int row = 0; row < kRows; ++row) {
            input.template at<Piece>(top + row, to + byte) = pieces[row];
          }
        }
      }
    }
  }

  const Plane& in_;
  Border border_;
  int y_;
  int end_;
  int origin_;  // the byte of a plane's row that a shared row starts with
  StripSpan<Sample> span_;
  int before_;  // pixels of border
  int after_;
};

// Each warp stores its own columns of the strip, from the row `top` on.
template <class S>
class StripWriter {
 public:
  __device__ StripWriter(const Plane& in, const Plane& out, int top) : in_(in), out_(out) {
    const StripSpan<typename S::Sample> span(out, static_cast<int>(blockIdx.x + 1) * S::kBytes);
    x_ = static_cast<int>(blockIdx.x) * S::kBytes + own_byte();
    const bool has_column = threadIdx.x % kThreadsPerRow < kVectors && x_ < span.end;
    y_ = has_column ? top + own_row() : out.height;
    is_wide_ = span.is_wide(x_);
    target_ = span.at(x_, y_);
  }

  __device__ void store_next(typename S::Output& output) {
    __syncwarp();
    const Vector* source = &output.template at<Vector>(own_row(), own_byte());
#pragma unroll
    for (int row = 0; row < kStripRows; row += kRowsAtOnce) {
      if (y_ < out_.height) {
        const Vector vector = with_alpha(source[row * S::Output::kPitch / kStripVector]);
        if (is_wide_) {
          *reinterpret_cast<Vector*>(target_) = vector;
        } else {
          Narrow::store(vector, out_, x_, y_);
        }
      }
      y_ += kRowsAtOnce;
      target_ += static_cast<std::ptrdiff_t>(out_.pitch) * kRowsAtOnce;
    }
  }

 private:
  using Narrow = NarrowAccess<typename S::Sample>;
  using Vector = typename Narrow::Vector;
  static constexpr unsigned kVectors = S::kBytes / kStripVector / S::kWarps;
  static constexpr unsigned kThreadsPerRow = std::bit_ceil(kVectors);
  static constexpr int kRowsAtOnce = 32 / kThreadsPerRow;

  __device__ static int own_row() { return static_cast<int>(threadIdx.x % 32 / kThreadsPerRow); }
  __device__ static int own_byte() {
    return static_cast<int>(threadIdx.x / 32 * kVectors + threadIdx.x % kThreadsPerRow) *
           kStripVector;
  }

  // That of the input, if the shape keeps it.
  [[nodiscard]] __device__ Vector with_alpha(Vector vector) const {
    if constexpr (S::kBlurred < S::kChannels) {
      const Plane in = in_.at(blockIdx.z).flattened();
      with_access(Vector::fits(in, x_), [&](auto access) {
        const Vector from = Vector::load(in, x_, y_, access);
#pragma unroll
        for (int pixel = 0; pixel < Vector::kWords; ++pixel) {
          vector.words[pixel] = __byte_perm(vector.words[pixel], from.words[pixel], 0x7210);
        }
      });
    }
    return vector;
  }

  const Plane& in_;
  const Plane& out_;
  int x_;
  int y_;
  bool is_wide_;
  std::uint8_t* target_;
};

}  // namespace cudavision::cuda
