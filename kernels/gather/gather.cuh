// The CUDA kernel of every geometric operation.
//
// A thread makes a short column of pixels. The threads of a warp so read side by side, and a guide
// has little left to do for each pixel. Where there is no guide, the map itself gives the sources.
#pragma once

#include <bit>
#include <stdexcept>

#include "core/launch.cuh"
#include "gather/guide.h"
#include "gather/reading.cuh"

namespace cudavision::cuda {
namespace gathering {

inline constexpr int kBlockWidth = 128;
// The loads of this many rows wait for memory together.
inline constexpr int kRowsAtOnce = 8;

template <class Map, class Real>
inline constexpr bool kIsIn =
    std::is_same_v<decltype(std::declval<Map>().source(0, 0)), Point<Real>>;

template <class Guide>
concept MovesOnlyAPart = requires(const Guide& guide) { guide.moves(Box{}); };

struct Job {
  Plane in;
  Plane out;
  Sampling sampling;
  bool has_words;    // of a pixel
  bool has_vectors;  // of 16 bytes

  [[nodiscard]] __device__ Job of_frame(unsigned frame) const {
    Job job = *this;
    // Without the test, the compiler repeats the product for every load.
    if (frame > 0) {
      job.in.data += frame * in.stack.frame_step;
      job.out.data += frame * out.stack.frame_step;
    }
    return job;
  }
};

// A warp that goes one way can keep what its threads share in its uniform registers.
__device__ inline bool by_all(bool holds) { return __all_sync(~0U, holds); }

template <class Source, int kRows>
__device__ void snap_all(Source (&sources)[kRows], Snap snap) {
  if (snap == Snap::kDown) {
#pragma unroll
    for (auto& source : sources) {
      source = snapped(source, Snap::kDown);
    }
  } else if (snap == Snap::kToNearest) {
#pragma unroll
    for (auto& source : sources) {
      source = snapped(source, Snap::kToNearest);
    }
  }
}

// Gives four neighbours to sources on or past the last row or column, where that changes no level.
// Only `rows` are written, so the others may be anywhere.
template <int kRows>
__device__ void pull_inside(Point<float> (&sources)[kRows], int rows, const Plane& window,
                            const Sampling& sampling) {
#pragma unroll
  for (int row = 1; row < kRows; ++row) {
    sources[row] = row < rows ? sources[row] : sources[0];
  }
  if (sampling.repeats_edge && sampling.snap == Snap::kNone) {
    const Point<float> most{nextafterf(static_cast<float>(window.width - 1), 0),
                            nextafterf(static_cast<float>(window.height - 1), 0)};
#pragma unroll
    for (Point<float>& source : sources) {
      source = {fminf(source.x, most.x), fminf(source.y, most.y)};
    }
  }
}

// Returns false, having written nothing, unless all the warp's sources have four neighbours.
template <class S, int kRows, class Column>
__device__ bool gather_inside(const Job& job, const Column& column, int x, int top) {
  // Writing part of a column costs every other one a few percent.
  const int rows = Column::kTouchesEdges ? job.out.height - top : kRows;
  if (!job.has_words || top + rows > job.out.height) {
    return false;
  }
  Plane window = job.in;
  window.data +=
      static_cast<unsigned>(column.origin.y * window.pitch + column.origin.x * S::kBytes);
  window.width -= column.origin.x;
  window.height -= column.origin.y;

  decltype(column.at(0)) sources[kRows];
#pragma unroll
  for (int row = 0; row < kRows; ++row) {
    sources[row] = column.at(row);
  }
  snap_all(sources, job.sampling.snap);
  if (!by_all(column.is_inside)) {
    if constexpr (Column::kTouchesEdges) {
      pull_inside(sources, rows, window, job.sampling);
    }
    int is_inside = 1;
#pragma unroll
    for (const auto& source : sources) {
      is_inside &= has_four_neighbours(source, window);
    }
    if (!by_all(is_inside)) {
      return false;
    }
  }

  // Or the compiler would add the origin to the address of every load.
  asm("" : "+l"(window.data));
  std::uint8_t* target = job.out.data + static_cast<unsigned>(top * job.out.pitch + x * S::kBytes);
#pragma unroll
  for (int first = 0; first < kRows; first += kRowsAtOnce) {
    Pixels<S> pixels[kRowsAtOnce];
#pragma unroll
    for (int row = 0; row < kRowsAtOnce; ++row) {
      const auto source = sources[first + row];
      pixels[row] = read_inside<S>(window, quick_footing(source.x), quick_footing(source.y));
    }
#pragma unroll
    for (int row = 0; row < kRowsAtOnce; ++row) {
#pragma unroll
      for (int layer = 0; layer < S::kLayers; ++layer) {
        if (first + row < rows) {
          S::store(target + layer * job.out.stack.layer_step, job.out, pixels[row].of_layer[layer]);
        }
      }
      target += static_cast<unsigned>(job.out.pitch);
    }
  }
  return true;
}

// Writes what read(row) gives for each row of a column, in any layout.
template <class S, int kRows, class Read>
__device__ void write_rows(const Plane& out, int x, int top, const Read& read) {
  constexpr int kAtOnce = S::kBytes * S::kLayers <= 2 ? 4 : 2;
  const int last = min(kRows, out.height - top) - 1;
#pragma unroll 1
  for (int first = 0; first <= last; first += kAtOnce) {
    Pixels<S> pixels[kAtOnce];
#pragma unroll
    for (int index = 0; index < kAtOnce; ++index) {
      pixels[index] = read(min(first + index, last));
    }
#pragma unroll
    for (int index = 0; index < kAtOnce; ++index) {
      write_checked<S>(out, x, top + min(first + index, last), pixels[index]);
    }
  }
}

template <class S, int kRows, class Column>
__device__ void gather_column(const Job& job, const Column& column, int x, int top) {
  if (!gather_inside<S, kRows>(job, column, x, top)) {
    write_rows<S, kRows>(job.out, x, top, [&](int row) {
      const auto source = snapped(column.at(row), job.sampling.snap);
      return read_checked<S>(job.in, job.sampling,
                             footing_from(column.origin.x, source.x, job.in.width),
                             footing_from(column.origin.y, source.y, job.in.height));
    });
  }
}

// A bit for each row whose source is so near the next pixel that a guide's error could decide.
template <class Column>
__device__ unsigned doubtful_rows(const Column& column, float error, Snap snap) {
  const float boundary = snap == Snap::kToNearest ? 0.5F : 0.F;
  const auto is_close = [=](float position) {
    return fabsf(position - boundary - rintf(position - boundary)) < error;
  };
  unsigned rows = 0;
#pragma unroll 4
  for (int row = 0; row < kGuideRows; ++row) {
    const Point<float> source = column.at(row);
    rows |= ((is_close(source.x) | is_close(source.y)) & !column.stays(row)) << row;
  }
  return rows;
}

// A map's own sources, in the form of a guide's.
template <class Map>
struct MapColumn {
  static constexpr bool kTouchesEdges = false;
  const Map& map;
  int x;
  int top;
  Point<int> origin{0, 0};
  bool is_inside = false;

  [[nodiscard]] __device__ auto at(int row) const { return map.source(x, top + row); }
};

// For the rows whose bits are set.
template <class S, class Map>
__device__ void gather_by_pairs(const Job& job, const Map& map, int x, int top, unsigned rows) {
  const Snap snap = job.sampling.snap;
#pragma unroll 1
  for (; rows != 0; rows &= rows - 1) {
    const int y = top + __ffs(static_cast<int>(rows)) - 1;
    const Point<FloatPair> source = map.source(x, y);
    write_checked<S>(job.out, x, y,
                     read_checked<S>(job.in, job.sampling, footing_of(source.x, snap, job.in.width),
                                     footing_of(source.y, snap, job.in.height)));
  }
}

template <class S, class Map, class Guide>
__device__ void gather_thread(const Job& job, const Map& map, const Guide& guide, int x, int top) {
  unsigned rows_left = ~0U;  // NOLINT(misc-const-correctness): it is, without a guide
  if constexpr (!std::is_same_v<Guide, NoGuide> && !kIsIn<Map, double>) {
    if (guide.is_used()) {
      const auto column = guide.column(x, top);
      if (by_all(column.is_close)) {
        const Snap snap = job.sampling.snap;
        rows_left = kIsIn<Map, FloatPair> && snap != Snap::kNone
                        ? doubtful_rows(column, guide.error, snap)
                        : 0;
        gather_column<S, kGuideRows>(job, column, x, top);
      }
    }
  }
  if (by_all(rows_left == 0)) {
    return;
  }
  const int rows = min(kGuideRows, job.out.height - top);
  if constexpr (kIsIn<Map, FloatPair>) {
    gather_by_pairs<S>(job, map, x, top, rows_left & ~0U >> (32 - rows));
  } else {
#pragma unroll 1
    for (int y = top; y < top + rows; y += kRowsAtOnce) {
      gather_column<S, kRowsAtOnce>(job, MapColumn<Map>{map, x, y}, x, y);
    }
  }
}

// Runs past the plane's edges repeat the last ones, so a row must end with a whole run.
template <class S, int kRows>
__device__ void copy_vectors(const Job& job, int left, int top) {
  using Run = VectorRun<typename S::Sample, 1>;
  constexpr int kAcross = kBlockWidth * S::kChannels / Run::kPixels;
  constexpr int kCount = kAcross * kRows / kBlockWidth;
  const auto place = [&](int index) {
    const unsigned run = index * kBlockWidth + threadIdx.x;
    return Point<int>{min(left * S::kChannels + static_cast<int>(run % kAcross) * Run::kPixels,
                          job.in.row_samples() - Run::kPixels),
                      min(top + static_cast<int>(run / kAcross), job.in.height - 1)};
  };
#pragma unroll
  for (int layer = 0; layer < S::kLayers; ++layer) {
    Run runs[kCount];
#pragma unroll
    for (int index = 0; index < kCount; ++index) {
      runs[index] =
          Run::load(S::layer(job.in, layer), place(index).x, place(index).y, Wide<true>{});
    }
#pragma unroll
    for (int index = 0; index < kCount; ++index) {
      runs[index].store(S::layer(job.out, layer), place(index).x, place(index).y, Wide<true>{});
    }
  }
}

// For a block in which nothing moves. Alone it has too few bytes on their way, so the first of a
// pile of such blocks copies them all.
template <class S, class Guide>
__device__ void copy_block(const Job& job, const Guide& guide, int left, int top) {
  constexpr int kPileRows = kGuideRows * std::bit_floor(8U / S::kBytes);
  const int pile_top = top / kPileRows * kPileRows;
  const int x = left + static_cast<int>(threadIdx.x);
  if (job.has_vectors &&
      (left + kBlockWidth <= job.in.width || job.in.width * S::kBytes % 16 == 0)) {
    if (guide.moves({left, pile_top, left + kBlockWidth, pile_top + kPileRows})) {
      copy_vectors<S, kGuideRows>(job, left, top);
    } else if (top == pile_top) {
      copy_vectors<S, kPileRows>(job, left, top);
    }
  } else if (x < job.in.width) {
    write_rows<S, kGuideRows>(job.out, x, top, [&](int row) {
      Pixels<S> pixels;
#pragma unroll
      for (int layer = 0; layer < S::kLayers; ++layer) {
        const auto from = S::layer(job.in, layer).template samples<typename S::Sample>(top + row);
        pixels.of_layer[layer] = from.template pixel<S::kChannels>(x);
      }
      return pixels;
    });
  }
}

template <class Map, class Guide>
struct PlaneWarp {
  Job job;
  Map map;
  Guide guide;
};

// The slowest rows of blocks have the first turns. Where only a part moves, that is mostly in the
// middle. Otherwise they are the last ones, which may be too few for the quick way.
template <class Guide>
__device__ unsigned row_in_turn(unsigned turn, unsigned rows) {
  if constexpr (MovesOnlyAPart<Guide>) {
    return turn % 2 == 0 ? rows / 2 + turn / 2 : rows / 2 - 1 - turn / 2;
  }
  return rows - 1 - turn;
}

template <class S, class Map, class Guide>
__device__ void gather_block(const PlaneWarp<Map, Guide>& warp, unsigned column, unsigned row) {
  const Job job = warp.job.of_frame(blockIdx.z);
  const int left = static_cast<int>(column) * kBlockWidth;
  const int top = static_cast<int>(row) * kGuideRows;
  if constexpr (MovesOnlyAPart<Guide>) {
    if (!warp.guide.moves({left, top, left + kBlockWidth, top + kGuideRows})) {
      copy_block<S>(job, warp.guide, left, top);
      return;
    }
  }
  // Threads past the row's end repeat its last pixel, so that they all stay together.
  if (const int x = left + static_cast<int>(threadIdx.x); !by_all(x >= job.out.width)) {
    gather_thread<S>(job, warp.map, warp.guide, min(x, job.out.width - 1), top);
  }
}

template <class S, class Map, class Guide>
__global__ void __launch_bounds__(kBlockWidth, 1024 / kBlockWidth)
    gather_kernel(const __grid_constant__ PlaneWarp<Map, Guide> warp) {
  const Overlap overlap;
  gather_block<S>(warp, blockIdx.x, row_in_turn<Guide>(blockIdx.y, gridDim.y));
}

CUDAVISION_PORTABLE dim3 blocks_for(const Plane& out) {
  const dim3 blocks(divide_up(out.width, kBlockWidth), divide_up(out.height, kGuideRows),
                    out.stack.frames);
  return blocks;
}

// For NV12 and P010. A row of chroma's blocks lies before two of luma's, half before each.
template <class Sample, class Map, class Guide>
__global__ void __launch_bounds__(kBlockWidth, 1024 / kBlockWidth)
    gather_both_kernel(const __grid_constant__ PlaneWarp<Map, Guide> luma,
                       const __grid_constant__ PlaneWarp<Map, Guide> chroma) {
  const dim3 blocks = blocks_for(luma.job.out);
  if (const unsigned of_chroma = gridDim.x - blocks.x; blockIdx.x >= of_chroma) {
    if (blockIdx.y < blocks.y) {
      gather_block<GatherShape<Sample, 1, 1>>(luma, blockIdx.x - of_chroma,
                                              row_in_turn<Guide>(blockIdx.y, blocks.y));
    }
  } else if (const unsigned column = 2 * blockIdx.x + blockIdx.y % 2;
             column < blocks_for(chroma.job.out).x) {
    gather_block<GatherShape<Sample, 2, 1>>(chroma, column,
                                            row_in_turn<Guide>(blockIdx.y / 2, gridDim.y / 2));
  }
}

template <class S>
Job job_for(const Plane& in, const Plane& out, const Sampling& sampling) {
  return {in, out, sampling, S::has_words(in) && S::has_words(out),
          S::has_words(in, 16) && S::has_words(out, 16)};
}

}  // namespace gathering

// The planes go from the last to the first, so that luma's work hides the wait for chroma's end.
inline Queue queue_for(const Image& image, int plane, CudaStream stream) {
  return {stream, plane + 1 < image.plane_count()};
}

// A stack has one layer, or three of one channel of bytes. A map in float may have a guide only for
// linear interpolation.
template <class Map, class Guide>
void gather(const Plane& in, const Plane& out, const Map& map, const Guide& guide,
            const Sampling& sampling, const char* action, Queue queue) {
  using gathering::GatherShape;
  const auto launch = [&]<class S>(S /*shape*/) {
    Launch{action, gathering::blocks_for(out), dim3(gathering::kBlockWidth), queue}(
        gathering::gather_kernel<S, Map, Guide>,
        gathering::PlaneWarp<Map, Guide>{gathering::job_for<S>(in, out, sampling), map, guide});
  };
  if constexpr (gathering::kIsIn<Map, double>) {
    if (in.max_level != UINT16_MAX || in.channels != 1) {
      throw std::logic_error("A GPU takes a map in double only for one channel of 16 bits.");
    }
    launch(GatherShape<std::uint16_t, 1, 1>{});
  } else if (in.stack.layers == 3) {
    launch(GatherShape<std::uint8_t, 1, 3>{});
  } else {
    with_layout(in, [&](auto layout) {
      using PlaneLayout = decltype(layout);
      launch(GatherShape<typename PlaneLayout::Sample, PlaneLayout::kChannels, 1>{});
    });
  }
}

// Both planes of NV12 or P010 in one launch. map_for(plane) and guide_for(plane) give the rest.
template <class MapFor, class GuideFor>
void gather_two_planes(const Image& in, const Image& out, const MapFor& map_for,
                       const GuideFor& guide_for, const Sampling& sampling, const char* action,
                       CudaStream stream) {
  using Map = decltype(map_for(in.plane(0)));
  using Guide = decltype(guide_for(in.plane(0)));
  const dim3 luma = gathering::blocks_for(out.plane(0));
  const dim3 chroma = gathering::blocks_for(out.plane(1));
  const dim3 grid(luma.x + (chroma.x + 1) / 2, 2 * chroma.y, luma.z);
  const auto launch = [&]<class Sample>(Sample /*kind*/) {
    const auto warp = [&]<class S>(S /*shape*/, int index) {
      const Plane& plane = in.plane(index);
      return gathering::PlaneWarp<Map, Guide>{
          gathering::job_for<S>(plane, out.plane(index), sampling), map_for(plane),
          guide_for(plane)};
    };
    Launch{action, grid, dim3(gathering::kBlockWidth), {stream}}(
        gathering::gather_both_kernel<Sample, Map, Guide>,
        warp(gathering::GatherShape<Sample, 1, 1>{}, 0),
        warp(gathering::GatherShape<Sample, 2, 1>{}, 1));
  };
  in.format().depth > 8 ? launch(std::uint16_t{}) : launch(std::uint8_t{});
}

}  // namespace cudavision::cuda
