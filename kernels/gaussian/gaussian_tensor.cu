// The blur of 8-bit and 10-bit planes on tensor cores. Along either axis it is a product with a
// banded matrix, which is cut into squares of 16x16.
//
// A block walks down a strip of a plane, 16 rows a step. The rows pass through shared memory, where
// the border is added. Each warp blurs its columns along the rows, and keeps the last few results
// in registers, laid out just as the product down the columns takes them.
//
// Samples are exact in half precision, and the products are of their distance from the middle
// level. In 8 bits, the rounding of the weights and of the first product moves a result by at most
// a sixth of a level. In 10 bits a weight is the sum of two halves, which leaves an eighth of a
// level.
#include <algorithm>
#include <limits>
#include <span>

#include "core/launch.cuh"
#include "core/matrix_unit.cuh"
#include "gaussian/kernels.cuh"
#include "gaussian/strip.cuh"

namespace cudavision::cuda {
namespace {

constexpr int kSide = kStripRows;  // of a square

// A column of the band has kSquareCount squares. With a kStretch of 0, so has a row, and all are
// always multiplied. Otherwise each plane takes only the squares that its taps reach, in a row
// whose halo is up to kStretch times as long.
//
// A shape of one channel also takes a plane of several, as one whose taps lie that many samples
// apart. So it can take all planes of a frame in one launch.
template <class SampleType, int kChannelCount, int kSquareCount, int kStretch, int kAcrossCount,
          int kStageCount, int kResidentCount, int kBlurredCount = kChannelCount>
struct Shape {
  using Sample = SampleType;
  static constexpr int kChannels = kChannelCount;
  static constexpr int kBlurred = kBlurredCount;  // the channels before alpha, if that is kept
  static constexpr int kPlanes = kChannels == 1 ? kMaxPlanes : 1;
  static constexpr int kPixelBytes = kChannels * sizeof(Sample);
  static constexpr int kTerms = sizeof(Sample);  // the halves that a weight is the sum of
  static constexpr float kMiddleLevel = sizeof(Sample) == 1 ? 128 : 512;

  static constexpr int kSquares = kSquareCount;
  static constexpr bool kIsFixed = kStretch == 0;
  static constexpr int kRadius = (kSquares - 1) * kSide / 2;
  static constexpr int kMostHalo = kRadius * (kIsFixed ? 1 : kStretch);

  static constexpr int kAcross = kAcrossCount;  // a warp's squares of output
  static constexpr int kStages =
      kStageCount;  // of input: one being blurred, the others on their way
  static constexpr int kResidentBlocks = kResidentCount;
  static constexpr int kWarps = 4;
  static constexpr int kThreads = 32 * kWarps;
  static constexpr int kBytes = kWarps * kAcross * kSide * kPixelBytes;  // of a strip's row

  static constexpr int margin_for(int halo) { return round_up(halo * kPixelBytes, kStripVector); }

  // A thread handles four pixels of a square's row.
  using Quad = PixelRun<Sample, kChannels, 4>;
  using Input = StripRows<kBytes + 2 * margin_for(kMostHalo), kPixelBytes>;
  using Output = StripRows<kBytes, kPixelBytes>;
};

// The weights by distance from the centre, each as a sum of halves.
template <class S>
struct HalfTaps {
  int radius = 0;
  float total = 0;
  __half weights[S::kTerms][S::kRadius + 1]{};

  HalfTaps() = default;
  explicit HalfTaps(const GaussianTaps& taps) : radius(taps.radius) {
    for (int distance = 0; distance <= radius; ++distance) {
      float rest = taps.weights.at(distance);
      for (auto& term : weights) {
        term[distance] = __float2half(rest);
        rest -= __half2float(term[distance]);
      }
      total += (distance == 0 ? 1.F : 2.F) * (taps.weights.at(distance) - rest);
    }
  }
};

template <class S>
struct PlaneOfJob {
  Plane in;
  Plane out;
  Border border;
  int spacing;  // of the taps along a row
  HalfTaps<S> horizontal;
  HalfTaps<S> vertical;

  // A band has one square more than its halo has half squares.
  [[nodiscard]] __device__ int halo_along() const {
    return S::kIsFixed ? S::kRadius : round_up(horizontal.radius * spacing, kSide / 2);
  }
  [[nodiscard]] __device__ int halo_down() const {
    return S::kIsFixed ? S::kRadius : round_up(vertical.radius, kSide);
  }
};

// The planes lie one under another in the grid.
template <class S>
struct Job {
  int rows_per_block;
  int first_blocks[S::kPlanes];
  PlaneOfJob<S> planes[S::kPlanes];
};

// A row of the banded matrix, from which any of its squares can be read. An entry has a weight and
// the next.
template <class S, int kMostHalo>
struct WeightBand {
  std::uint32_t pairs[S::kTerms][2 * (kMostHalo + kSide)];

  // The taps are `spacing` apart, with zeros between them.
  __device__ void fill(const HalfTaps<S>& taps, int halo, unsigned spacing) {
    const auto weight = [&](int term, int index) {
      const unsigned distance = abs(index - halo - kSide);
      const unsigned tap = distance / spacing;
      return tap * spacing == distance && tap <= taps.radius ? taps.weights[term][tap] : __half{};
    };
#pragma unroll 1
    for (int index = static_cast<int>(threadIdx.x); index < 2 * (halo + kSide);
         index += S::kThreads) {
#pragma unroll
      for (int term = 0; term < S::kTerms; ++term) {
        pairs[term][index] = word_of(__half2(weight(term, index), weight(term, index + 1)));
      }
    }
  }
};

// A thread's part of a band's squares. The few of a fixed band stay in registers.
template <class S>
class BandSquares {
 public:
  // `lag` is from the thread's first output to its first input, and `gap` to its second of either.
  template <int kMostHalo>
  __device__ BandSquares(const WeightBand<S, kMostHalo>& band, int lag, int gap) : gap_(gap) {
#pragma unroll
    for (int term = 0; term < S::kTerms; ++term) {
      first_[term] = &band.pairs[term][kSide + lag];
#pragma unroll
      for (int index = 0; index < S::kSquares && S::kIsFixed; ++index) {
        kept_[term][index] = read(term, index);
      }
    }
  }

  [[nodiscard]] __device__ LeftFactor at(int term, int index) const {
    return S::kIsFixed ? kept_[term][index] : read(term, index);
  }

 private:
  // Unless a word is read twice, the compiler copies the whole factor for each product.
  [[nodiscard]] __device__ LeftFactor read(int term, int index) const {
    const volatile std::uint32_t* pair = first_[term] + index * kSide;
    return {{pair[0], pair[-gap_], pair[gap_], pair[0]}};
  }

  const std::uint32_t* first_[S::kTerms];
  int gap_;
  LeftFactor kept_[S::kTerms][S::kSquares];
};

template <class S>
struct SharedStrip {
  typename S::Input inputs[S::kStages];
  typename S::Output output;
  WeightBand<S, S::kMostHalo> along;
  WeightBand<S, S::kRadius> down;
};

// The half 1024 + level has the level in its low bits.
constexpr float kHalfOffset = 1024;
constexpr std::uint32_t kOffsetBits = 0x64006400;
constexpr std::uint32_t kTenBits = 0x03FF03FF;

// A pixel and the next of one channel, as such halves.
template <class S>
__device__ std::uint32_t offset_halves(const typename S::Quad& quad, int pixel, int channel,
                                       int padding_bits) {
  const int first = pixel * S::kChannels + channel;
  const int second = first + S::kChannels;
  if constexpr (sizeof(typename S::Sample) == 2) {
    return (quad.words[first / 2] >> padding_bits & kTenBits) | kOffsetBits;
  } else if constexpr (S::kChannels == 4) {
    const std::uint32_t two_channels =
        __byte_perm(quad.words[pixel], quad.words[pixel + 1], channel < 2 ? 0x5410 : 0x7632);
    return __byte_perm(two_channels, kOffsetBits, channel % 2 == 0 ? 0x5250 : 0x5351);
  } else {
    const int places = first % 4 + (second % 4 << 8);
    if (first / 4 == second / 4) {
      return __byte_perm(quad.words[first / 4], kOffsetBits, 0x5050 + places);
    }
    const std::uint32_t pair =
        __byte_perm(quad.words[first / 4], quad.words[second / 4], 0x0400 + places);
    return (pair & 0x00FF00FFU) | kOffsetBits;
  }
}

// A warp's two products. The order of a square's pixels along a row is free, and is chosen so that
// each thread reads and writes four neighbours.
template <class S>
class Products {
 public:
  __device__ Products(const PlaneOfJob<S>& job, const SharedStrip<S>& shared)
      : along_(shared.along, 4 * lane_in_group() - lane_group() / 2 * 4 - lane_group() % 2, 2),
        down_(shared.down, 2 * lane_in_group() - lane_group(), 8),
        padding_bits_(job.in.padding_bits),
        start_(-(kHalfOffset + S::kMiddleLevel) * job.horizontal.total) {}

  __device__ void blur_along(typename S::Input& input, int halo) {
    const int left = S::margin_for(halo) - halo * S::kPixelBytes;
    Square window[S::kAcross];
#pragma unroll
    for (int across = 1; across < S::kAcross; ++across) {
      window[across] = read(input, left, across - 1);
    }
    Sums sums(start_);
    constexpr int kAtOnce = S::kIsFixed ? S::kSquares : 4;
#pragma unroll kAtOnce
    for (int square = 0; square <= halo / (kSide / 2); ++square) {
#pragma unroll
      for (int across = 1; across < S::kAcross; ++across) {
        window[across - 1] = window[across];
      }
      window[S::kAcross - 1] = read(input, left, square + S::kAcross - 1);
      sums.add(along_, square, window);
    }

#pragma unroll
    for (int age = S::kSquares - 1; age > 0; --age) {
#pragma unroll
      for (int across = 0; across < S::kAcross; ++across) {
        blurred_[age][across] = blurred_[age - 1][across];
      }
    }
    for_each_factor([&](int across, int channel, int half) {
      const float* values = sums.products[across][channel][half].values;
      RightFactor* pairs = blurred_[0][across].factors[channel];
      pairs[0].words[half] = halves_of(values[0], values[1]);
      pairs[1].words[half] = halves_of(values[2], values[3]);
    });
  }

  __device__ void blur_down(typename S::Output& output, int halo) const {
    const int oldest = halo / (kSide / 2);
    Sums sums(kHalfOffset + S::kMiddleLevel);
#pragma unroll
    for (int age = 0; age < S::kSquares; ++age) {
      // A halo that varies is whole squares, so they come in pairs, whose reads can overlap.
      if (age % 2 == 1 && age > oldest) {
        break;
      }
      sums.add(down_, oldest - age, blurred_[age]);
    }
#pragma unroll
    for (int index = 0; index < 2 * S::kAcross; ++index) {
      const int across = index / 2;
      const int half = index % 2;
      const auto sum = [&](int sample) {
        const int pixel = sample / S::kChannels;
        const int channel = min(sample % S::kChannels, S::kBlurred - 1);
        return sums.products[across][channel][pixel / 2].values[2 * half + pixel % 2];
      };
      // Halves of this size are whole numbers, so converting to them rounds to levels.
      const auto levels = [&](int pair) { return halves_of(sum(2 * pair), sum(2 * pair + 1)); };
      typename S::Quad quad;
#pragma unroll
      for (int word = 0; word < S::Quad::kWords; ++word) {
        if constexpr (sizeof(typename S::Sample) == 1) {
          quad.words[word] = __byte_perm(levels(2 * word), levels(2 * word + 1), 0x6420);
        } else {
          quad.words[word] = (levels(word) & kTenBits) << padding_bits_;
        }
      }
      quad_in(output, 0, across, half) = quad;
    }
  }

 private:
  // By channel and half. The first product takes halves of the rows, the second halves of the
  // quads.
  struct Square {
    RightFactor factors[S::kBlurred][2];
  };

  struct Sums {
    Product products[S::kAcross][S::kBlurred][2];

    __device__ explicit Sums(float start) {
      for_each_factor([&](int across, int channel, int half) {
        products[across][channel][half] = {{start, start, start, start}};
      });
    }

    __device__ void add(const BandSquares<S>& band, int index, const Square* squares) {
#pragma unroll
      for (int term = 0; term < S::kTerms; ++term) {
        const LeftFactor weights = band.at(term, index);
        for_each_factor([&](int across, int channel, int half) {
          products[across][channel][half].add(weights, squares[across].factors[channel][half]);
        });
      }
    }
  };

  template <class Body>
  __device__ static void for_each_factor(const Body& body) {
#pragma unroll
    for (int index = 0; index < 2 * S::kAcross * S::kBlurred; ++index) {
      body(index / 2 / S::kBlurred, index / 2 % S::kBlurred, index % 2);
    }
  }

  // This thread's quad in the upper or lower half of one of the warp's squares.
  template <class Rows>
  __device__ static typename S::Quad& quad_in(Rows& rows, int left, int square, int half) {
    const int x = static_cast<int>(threadIdx.x / 32) * S::kAcross * kSide + 4 * lane_in_group();
    return rows.template at<typename S::Quad>(8 * half + lane_group(),
                                              left + (x + square * kSide) * S::kPixelBytes);
  }

  __device__ Square read(typename S::Input& input, int left, int index) const {
    Square square;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const typename S::Quad quad = quad_in(input, left, index, half);
#pragma unroll
      for (int channel = 0; channel < S::kBlurred; ++channel) {
        square.factors[channel][half] = {offset_halves<S>(quad, 0, channel, padding_bits_),
                                         offset_halves<S>(quad, 2, channel, padding_bits_)};
      }
    }
    return square;
  }

  BandSquares<S> along_;
  BandSquares<S> down_;
  int padding_bits_;
  float start_;
  Square blurred_[S::kSquares][S::kAcross]{};  // along the rows, the newest first
};

template <class S>
__device__ void blur_strip(const PlaneOfJob<S>& job, int top, int bottom, SharedStrip<S>& shared) {
  const int halo_along = job.halo_along();
  const int halo_down = job.halo_down();
  StripReader<S> reader(job.in, job.border, S::margin_for(halo_along), job.horizontal.radius,
                        top - halo_down, bottom + job.vertical.radius);
#pragma unroll 1
  for (int stage = 0; stage < S::kStages - 1; ++stage) {
    reader.fetch_next(shared.inputs[stage]);
  }
  shared.along.fill(job.horizontal, halo_along, job.spacing);
  shared.down.fill(job.vertical, halo_down, 1);
  __syncthreads();
  StripWriter<S> writer(job.in, job.out, top);
  Products<S> products(job, shared);

  // A step brings the last rows that the output at y needs.
  int stage = 0;
  int free_stage = S::kStages - 1;
#pragma unroll 1
  for (int y = top - 2 * halo_down; y < bottom; y += kSide) {
    reader.complete(shared.inputs[stage]);
    reader.fetch_next(shared.inputs[free_stage]);
    products.blur_along(shared.inputs[stage], halo_along);
    if (y >= top) {
      products.blur_down(shared.output, halo_down);
      writer.store_next(shared.output);
    }
    free_stage = stage;
    stage = stage + 1 == S::kStages ? 0 : stage + 1;
  }
}

template <class S>
CUDAVISION_PORTABLE unsigned strips_in(const Plane& plane) {
  return (plane.row_samples() * static_cast<unsigned>(sizeof(typename S::Sample)) + S::kBytes - 1) /
         S::kBytes;
}

template <class S>
__global__ void __launch_bounds__(S::kThreads, S::kResidentBlocks)
    gaussian_tensor_kernel(const __grid_constant__ Job<S> job) {
  extern __shared__ uint4 shared_strip[];
  const Overlap overlap;
  const int block = static_cast<int>(blockIdx.y);
  int index = 0;
#pragma unroll
  for (int next = 1; next < S::kPlanes; ++next) {
    index += block >= job.first_blocks[next] ? 1 : 0;
  }
  const PlaneOfJob<S>& plane = job.planes[index];
  if (blockIdx.x < strips_in<S>(plane.in)) {
    const int top = (block - job.first_blocks[index]) * job.rows_per_block;
    blur_strip(plane, top, min(top + job.rows_per_block, plane.in.height),
               *reinterpret_cast<SharedStrip<S>*>(shared_strip));
  }
}

// As many blocks as the GPU runs at once, since each one repeats the work of its halo.
template <class S>
int rows_for_one_wave(std::span<const PlaneToBlur> planes) {
  const Plane& first = planes.front().in;
  const int most = std::max(multiprocessor_count() * S::kResidentBlocks / first.stack.count(), 1);
  const auto blocks = [&](int rows) {
    int count = 0;
    for (const PlaneToBlur& plane : planes) {
      count += strips_in<S>(plane.in) * divide_up(plane.in.height, rows);
    }
    return count;
  };
  int rows = round_up(divide_up(blocks(1), most), kSide);
  while (rows < first.height && blocks(rows) > most) {
    rows += kSide;
  }
  return rows;
}

template <class S>
void launch(std::span<const PlaneToBlur> planes, Queue queue) {
  constexpr const char* kAction = "run the Gaussian blur";
  constexpr int kSharedBytes = sizeof(SharedStrip<S>);
  static_assert(kSharedBytes <= 64 << 10, "a T4 has no more");
  if constexpr (kSharedBytes > 48 << 10) {
    check(cudaFuncSetAttribute(gaussian_tensor_kernel<S>,
                               cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes),
          kAction);
  }
  Job<S> job{.rows_per_block = rows_for_one_wave<S>(planes)};
  std::ranges::fill(job.first_blocks, std::numeric_limits<int>::max());
  dim3 grid(0, 0, planes.front().in.stack.count());
  for (int index = 0; const auto& [in, out, blur] : planes) {
    job.first_blocks[index] = static_cast<int>(grid.y);
    job.planes[index++] = {in,
                           out,
                           blur.border,
                           in.channels / S::kChannels,
                           HalfTaps<S>(blur.horizontal),
                           HalfTaps<S>(blur.vertical)};
    grid.x = std::max(grid.x, strips_in<S>(in));
    grid.y += divide_up(in.height, job.rows_per_block);
  }
  Launch{kAction, grid, S::kThreads, queue, kSharedBytes}(gaussian_tensor_kernel<S>, job);
}

template <class S>
bool shape_takes(const PlaneToBlur& plane) {
  const int channels = plane.in.channels;
  return (S::kChannels == 1 || S::kChannels == channels) && plane.blur.radius() <= S::kRadius &&
         plane.blur.horizontal.radius * channels / S::kChannels <= S::kMostHalo;
}

// Launches the first shape that takes all the planes. The last must take any.
template <class S, class... Others>
void launch_first(std::span<const PlaneToBlur> planes, Queue queue) {
  if constexpr (sizeof...(Others) > 0) {
    if (planes.size() > S::kPlanes || !std::ranges::all_of(planes, shape_takes<S>)) {
      launch_first<Others...>(planes, queue);
      return;
    }
  }
  launch<S>(planes, queue);
}

// Registers limit the blocks, and hold a step's results for every square of the band's column.
constexpr int resident_blocks_for(int squares) { return squares <= 3 ? 4 : 3; }

// Sample, channels, squares, stretch, squares across, stages and resident blocks.
template <int kChannels, int kSquares, int kBlurred = kChannels>
using FixedShape = Shape<std::uint8_t, kChannels, kSquares, 0, 4 / kChannels, 3,
                         resident_blocks_for(kSquares), kBlurred>;
using MiddleShape = Shape<std::uint8_t, 1, 5, 2, 4, 3, 3>;
using WideShape = Shape<std::uint8_t, 1, 11, 2, 2, 2, 3>;
template <int kChannels>
using WideRgbShape = Shape<std::uint8_t, kChannels, 11, 1, 1, 2, 2>;
using WidestShape = Shape<std::uint8_t, 1, 17, 4, 2, 2, 2>;
using NarrowShape10 = Shape<std::uint16_t, 1, 2, 0, 2, 3, 6>;
using MiddleShape10 = Shape<std::uint16_t, 1, 5, 2, 4, 3, 3>;
using WidestShape10 = Shape<std::uint16_t, 1, 17, 2, 2, 2, 2>;
static_assert(smaller(WidestShape::kRadius, WidestShape10::kRadius) >= GaussianTaps::kMaxRadius);

}  // namespace

void blur_all_but_alpha(const Plane& in, const Plane& out, const PlaneBlur& blur, Queue queue) {
  static_assert(FixedShape<4, 5, 3>::kRadius == kMaxRadiusBesideAlpha);
  const PlaneToBlur plane{in, out, blur};
  launch_first<FixedShape<4, 2, 3>, FixedShape<4, 3, 3>, FixedShape<4, 5, 3>>({&plane, 1}, queue);
}

void blur_on_tensor_cores(std::span<const PlaneToBlur> planes, Queue queue) {
  const Plane& first = planes.front().in;
  if (first.sample_bytes() == 2) {
    launch_first<NarrowShape10, MiddleShape10, WidestShape10>(planes, queue);
  } else if (first.channels == 4) {
    launch_first<FixedShape<4, 2>, FixedShape<4, 3>, FixedShape<4, 5>, WideRgbShape<4>,
                 WidestShape>(planes, queue);
  } else if (first.channels == 3) {
    launch_first<FixedShape<3, 2>, FixedShape<3, 3>, FixedShape<3, 5>, WideRgbShape<3>,
                 WidestShape>(planes, queue);
  } else {
    launch_first<FixedShape<1, 2>, FixedShape<1, 3>, FixedShape<1, 5>, MiddleShape, WideShape,
                 WidestShape>(planes, queue);
  }
}

}  // namespace cudavision::cuda
