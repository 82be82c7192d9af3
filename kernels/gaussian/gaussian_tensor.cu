// The blur of 8-bit planes on tensor cores. Along either axis it is a product with a banded matrix,
// which is cut into squares of 16x16.
//
// A block walks down a strip of the plane, 16 rows a step. The rows pass through shared memory,
// where the border is added. Each warp blurs its columns along the rows, and keeps the last few
// results in registers, laid out just as the product down the columns takes them.
//
// Samples are exact in half precision. Less 128, the rounding of the weights and of the first
// product moves a result by at most a sixth of a level.
#include <cuda_pipeline_primitives.h>

#include <algorithm>

#include "core/launch.cuh"
#include "core/matrix_unit.cuh"
#include "core/pixel_run.cuh"
#include "gaussian/kernels.cuh"

namespace cudavision::cuda {
namespace {

constexpr int kWarps = 4;
constexpr int kBlockThreads = 32 * kWarps;
constexpr int kSide = 16;   // of a square
constexpr int kStages = 3;  // of input: one being blurred, and two on their way
constexpr float kMiddleLevel = 128;

using Vector = VectorRun<std::uint8_t, 1>;

// For copies, each row of a step has its own threads.
constexpr int kThreadsPerRow = kBlockThreads / kSide;
__device__ int own_row() { return static_cast<int>(threadIdx.x / kThreadsPerRow); }
__device__ int place_in_row() { return static_cast<int>(threadIdx.x % kThreadsPerRow); }

// The weights by distance from the centre, as far as any square reaches.
struct HalfTaps {
  static constexpr int kCount = kMaxTensorRadius + kSide;
  __half weights[kCount]{};
  float total = 0;

  explicit HalfTaps(const GaussianTaps& taps) {
    for (int distance = 0; distance <= taps.radius; ++distance) {
      weights[distance] = __float2half(taps.weights.at(distance));
      total += (distance == 0 ? 1.F : 2.F) * __half2float(weights[distance]);
    }
  }
};

struct Job {
  Plane in;
  Plane out;
  Border border;
  int rows_per_block;
  int reach_down;
  HalfTaps horizontal;
  HalfTaps vertical;
};

// A row or column of the band has kSquareCount squares. Lengths are in pixels, unless named bytes.
template <int kChannelCount, int kSquareCount, int kBlurredCount>
struct Shape {
  static constexpr int kChannels = kChannelCount;
  static constexpr int kBlurred = kBlurredCount;  // the channels before alpha, if that is kept
  static constexpr int kSquares = kSquareCount;
  static constexpr int kHalo = (kSquares - 1) * kSide / 2;
  static constexpr int kAcross = 4 / kChannels;  // a warp's squares of output
  static constexpr int kWidth = kWarps * kAcross * kSide;
  static constexpr int kMarginBytes = round_up(kHalo * kChannels, Vector::kPixels);
  static constexpr int kResidentBlocks = kSquares == 2 ? 5 : kSquares == 3 ? 4 : 3;

  // A thread handles four pixels of a square's row.
  using Quad = PixelRun<std::uint8_t, kChannels, 4>;

  // 16 rows of the strip, with kMargin bytes on both sides. An odd number of squares a row spreads
  // the quads of a warp over all banks.
  template <int kMargin>
  struct Rows {
    static constexpr int kVectorsPerRow = (kWidth * kChannels + 2 * kMargin) / Vector::kPixels;
    static constexpr int kPitch = (divide_up(kVectorsPerRow, kChannels) | 1) * kChannels * kSide;
    alignas(Vector) std::uint8_t bytes[kSide][kPitch];

    template <class T>
    __device__ T& at(int row, int byte) {
      return *reinterpret_cast<T*>(&bytes[row][kMargin + byte]);
    }

    // Calls body(vector, x, is_wide) for this thread's vectors of its row, where the strip starts
    // at the byte `left` of a plane of bytes.
    template <class Body>
    __device__ void for_each_vector(const Plane& plane, int left, const Body& body) {
      const int wide_end = Vector::fits(plane, 0) ? plane.width : 0;
#pragma unroll
      for (int first = 0; first < kVectorsPerRow; first += kThreadsPerRow) {
        const int byte = (first + place_in_row()) * Vector::kPixels - kMargin;
        const int x = left + byte;
        if (first + place_in_row() < kVectorsPerRow && x >= 0) {
          if (x + Vector::kPixels <= wide_end) {
            body(at<Vector>(own_row(), byte), x, true);
          } else if (x < plane.width) {
            body(at<Vector>(own_row(), byte), x, false);
          }
        }
      }
    }
  };
  using Input = Rows<kMarginBytes>;
  using Output = Rows<0>;
};

// Carries the strip between global and shared memory.
template <class S>
class Strip {
 public:
  __device__ explicit Strip(const Job& job)
      : job_(job),
        in_(job.in.at(blockIdx.z).flattened()),
        out_(job.out.at(blockIdx.z).flattened()),
        left_(static_cast<int>(blockIdx.x) * S::kWidth) {}

  // Starts the copy of 16 rows, of which those from `end` on are not needed.
  __device__ void fetch(typename S::Input& input, int top, int end) const {
    if (top + own_row() < end) {
      const int y = inside(top + own_row(), job_.in.height, job_.border);
      const std::uint8_t* row = in_.row(y);
      input.for_each_vector(in_, left_ * S::kChannels, [&](Vector& vector, int x, bool is_wide) {
        is_wide ? __pipeline_memcpy_async(&vector, row + x, sizeof(Vector))
                : load_narrow(vector, job_.in, x, y);
      });
    }
    __pipeline_commit();
  }

  // Waits for the oldest copy, and for the whole block.
  __device__ void complete(typename S::Input& input) const {
    __pipeline_wait_prior(kStages - 2);
    __syncthreads();
    const int right = job_.in.width - left_;
    if (left_ == 0 || right < S::kWidth + S::kHalo) {
      extend_border(input, -S::kHalo, -left_);
      extend_border(input, right, min(right, S::kWidth) + S::kHalo);
      __syncthreads();
    }
  }

  __device__ void store(typename S::Output& output, int top) const {
    if (const int y = top + own_row(); y < job_.out.height) {
      output.for_each_vector(out_, left_ * S::kChannels, [&](Vector vector, int x, bool is_wide) {
        if constexpr (S::kBlurred < S::kChannels) {
          copy_alpha(vector, x, y);
        }
        is_wide ? vector.store(out_, x, y, Wide<true>{}) : store_narrow(vector, job_.out, x, y);
      });
    }
  }

 private:
  __device__ void copy_alpha(Vector& to, int x, int y) const {
    with_access(Vector::fits(in_, x), [&](auto access) {
      const Vector from = Vector::load(in_, x, y, access);
#pragma unroll
      for (int pixel = 0; pixel < Vector::kWords; ++pixel) {
        to.words[pixel] = __byte_perm(to.words[pixel], from.words[pixel], 0x7210);
      }
    });
  }

  // These are rare, and would fill the loop if they were inlined.
  __noinline__ __device__ static void load_narrow(Vector& vector, const Plane& in, int x, int y) {
    vector = Vector::load(in.at(blockIdx.z).flattened(), x, y, Wide<false>{});
  }
  __noinline__ __device__ static void store_narrow(Vector vector, const Plane& out, int x, int y) {
    vector.store(out.at(blockIdx.z).flattened(), x, y, Wide<false>{});
  }

  // Fills the strip's columns begin..end, which lie outside the plane, from those inside it.
  __device__ void extend_border(typename S::Input& input, int begin, int end) const {
    struct alignas(S::kChannels == 3 ? 1 : S::kChannels) Pixel {
      std::uint8_t levels[S::kChannels];
    };
    const int row = own_row();
#pragma unroll 1
    for (int x = begin + place_in_row(); x < end; x += kThreadsPerRow) {
      const int source = inside(left_ + x, job_.in.width, job_.border) - left_;
      input.template at<Pixel>(row, x * S::kChannels) =
          input.template at<Pixel>(row, source * S::kChannels);
    }
  }

  const Job& job_;
  Plane in_;
  Plane out_;
  int left_;
};

// Two pixels of a channel as the halves 1024 + level, whose low bytes the levels are.
constexpr float kHalfOffset = 1024;
template <int kChannels, class Quad>
__device__ std::uint32_t offset_halves(const Quad& quad, int pixel, int channel) {
  const int first = pixel * kChannels + channel;
  const int second = first + kChannels;
  if (first / 4 == second / 4) {
    return __byte_perm(quad.words[first / 4], 0x64, 0x4040 + first % 4 + (second % 4 << 8));
  }
  const std::uint32_t pair = __byte_perm(quad.words[first / 4], quad.words[second / 4],
                                         0x0400 + first % 4 + (second % 4 << 8));
  return (pair & 0x00FF00FFU) | 0x64006400U;
}

// A warp's two products. The order of a square's pixels along a row is free, and is chosen so that
// each thread reads and writes four neighbours.
template <class S>
class Products {
 public:
  __device__ Products(const __half* horizontal, const __half* vertical, float horizontal_total)
      : start_(-(kHalfOffset + kMiddleLevel) * horizontal_total) {
    const auto pixel_of = [](int index) { return index % 8 / 2 * 4 + index / 8 * 2 + index % 2; };
#pragma unroll
    for (int square = 0; square < S::kSquares; ++square) {
      const int offset = square * kSide - S::kHalo;
      along_[square] = LeftFactor::of([&](int output, int input) {
        return horizontal[abs(offset + pixel_of(input) - pixel_of(output))];
      });
      down_[square] = LeftFactor::of(
          [&](int output, int input) { return vertical[abs(offset + input - output)]; });
    }
  }

  __device__ void blur_along(typename S::Input& input) {
#pragma unroll
    for (int square = 1; square < S::kSquares; ++square) {
      blurred_[square - 1] = blurred_[square];
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      typename S::Quad quads[S::kAcross + S::kSquares - 1];
#pragma unroll
      for (int square = 0; square < S::kAcross + S::kSquares - 1; ++square) {
        quads[square] = quad_in(input, half, square * kSide - S::kHalo);
      }
      for_each_square([&](int across, int channel) {
        Product sums{{start_, start_, start_, start_}};
#pragma unroll
        for (int square = 0; square < S::kSquares; ++square) {
          sums.add(along_[square],
                   {offset_halves<S::kChannels>(quads[across + square], 0, channel),
                    offset_halves<S::kChannels>(quads[across + square], 2, channel)});
        }
        auto& pairs = blurred_[S::kSquares - 1].factors[across][channel];
        pairs[0].words[half] = halves_of(sums.values[0], sums.values[1]);
        pairs[1].words[half] = halves_of(sums.values[2], sums.values[3]);
      });
    }
  }

  __device__ void blur_down(typename S::Output& output) const {
    typename S::Quad quads[S::kAcross][2]{};
    for_each_square([&](int across, int channel) {
#pragma unroll
      for (int pair = 0; pair < 2; ++pair) {
        Product sums{};
#pragma unroll
        for (int square = 0; square < S::kSquares; ++square) {
          sums.add(down_[square], blurred_[square].factors[across][channel][pair]);
        }
#pragma unroll
        for (int index = 0; index < 4; ++index) {
          // As in nearest_level, with room below for a sum that is just under black.
          quads[across][index / 2].set(
              (2 * pair + index % 2) * S::kChannels + channel,
              __float_as_uint(sums.values[index] + (0x1.8p23F + kMiddleLevel)));
        }
      }
    });
#pragma unroll
    for (int across = 0; across < S::kAcross; ++across) {
      quad_in(output, 0, across * kSide) = quads[across][0];
      quad_in(output, 1, across * kSide) = quads[across][1];
    }
  }

 private:
  // 16 rows blurred along, by square, channel and a quad's first or second pair of pixels.
  struct BlurredRows {
    RightFactor factors[S::kAcross][S::kBlurred][2];
  };

  template <class Body>
  __device__ static void for_each_square(const Body& body) {
#pragma unroll
    for (int index = 0; index < S::kAcross * S::kBlurred; ++index) {
      body(index / S::kBlurred, index % S::kBlurred);
    }
  }

  // This thread's quad in the upper or lower half of the square that starts at the warp's x.
  template <class Rows>
  __device__ static typename S::Quad& quad_in(Rows& rows, int half, int x) {
    const int warp_left = static_cast<int>(threadIdx.x / 32) * S::kAcross * kSide;
    return rows.template at<typename S::Quad>(8 * half + lane_group(),
                                              (warp_left + x + 4 * lane_in_group()) * S::kChannels);
  }

  float start_;
  LeftFactor along_[S::kSquares];
  LeftFactor down_[S::kSquares];
  BlurredRows blurred_[S::kSquares]{};
};

template <class S>
__global__ void __launch_bounds__(kBlockThreads, S::kResidentBlocks)
    gaussian_tensor_kernel(const __grid_constant__ Job job) {
  __shared__ typename S::Input inputs[kStages];
  __shared__ typename S::Output outputs[2];
  __shared__ __half weights[2][HalfTaps::kCount];
  const Overlap overlap;
  const int top = static_cast<int>(blockIdx.y) * job.rows_per_block;
  const int bottom = min(top + job.rows_per_block, job.in.height);
  const Strip<S> strip(job);
  const auto fetch = [&](unsigned step) {
    strip.fetch(inputs[step % kStages], top - S::kHalo + step * kSide, bottom + job.reach_down);
  };

#pragma unroll 1
  for (unsigned step = 0; step < kStages - 1; ++step) {
    fetch(step);
  }
  if (threadIdx.x < HalfTaps::kCount) {
    weights[0][threadIdx.x] = job.horizontal.weights[threadIdx.x];
    weights[1][threadIdx.x] = job.vertical.weights[threadIdx.x];
  }
  __syncthreads();
  Products<S> products(weights[0], weights[1], job.horizontal.total);

  // A step brings the last rows that the output at y needs, and stores the previous step's output.
  int y = top - 2 * S::kHalo;
#pragma unroll 1
  for (unsigned step = 0;; ++step, y += kSide) {
    strip.complete(inputs[step % kStages]);
    if (y > top) {
      strip.store(outputs[(step + 1) % 2], y - kSide);
    }
    if (y >= bottom) {
      return;
    }
    fetch(step + kStages - 1);
    products.blur_along(inputs[step % kStages]);
    if (y >= top) {
      products.blur_down(outputs[step % 2]);
    }
  }
}

// As many blocks as the GPU runs at once, since each one repeats the work of its halo.
template <class S>
void launch(const Plane& in, const Plane& out, const PlaneBlur& blur, Queue queue) {
  const int strips = divide_up(in.width, S::kWidth);
  const int parts =
      std::max(multiprocessor_count() * S::kResidentBlocks / (strips * in.stack.count()), 1);
  const int rows = round_up(divide_up(in.height, parts), kSide);
  Launch{"run the Gaussian blur", dim3(strips, divide_up(in.height, rows), in.stack.count()),
         kBlockThreads,
         queue}(gaussian_tensor_kernel<S>, Job{in, out, blur.border, rows, blur.vertical.radius,
                                               HalfTaps(blur.horizontal), HalfTaps(blur.vertical)});
}

template <int kChannels, int kBlurred>
void launch_for_radius(const Plane& in, const Plane& out, const PlaneBlur& blur, Queue queue) {
  blur.radius() <= 8    ? launch<Shape<kChannels, 2, kBlurred>>(in, out, blur, queue)
  : blur.radius() <= 16 ? launch<Shape<kChannels, 3, kBlurred>>(in, out, blur, queue)
                        : launch<Shape<kChannels, 5, kBlurred>>(in, out, blur, queue);
}

}  // namespace

void blur_all_but_alpha(const Plane& in, const Plane& out, const PlaneBlur& blur, Queue queue) {
  launch_for_radius<4, 3>(in, out, blur, queue);
}

void blur_on_tensor_cores(const Plane& in, const Plane& out, const PlaneBlur& blur, Queue queue) {
  with_layout(in, [&](auto layout) {
    if constexpr (sizeof(typename decltype(layout)::Sample) == 1) {
      constexpr int kChannels = decltype(layout)::kChannels;
      launch_for_radius<kChannels, kChannels>(in, out, blur, queue);
    }
  });
}

}  // namespace cudavision::cuda
