#include "histeq/histeq.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "core/parallel.h"
#include "planes/planes.h"

namespace cudavision {
namespace {

using Counts = std::array<std::uint32_t, kHistogramBins>;
constexpr int kStripPixels = 1024;

// Calls body(x, count, levels) along a row with its rounded luma. Finding the luma apart from the
// table look-ups lets the compiler vectorise it.
template <int kChannels, class Body>
void for_each_luma_strip(const std::uint8_t* row, int width, LumaReader<kChannels> luma,
                         const Body& body) {
  if constexpr (kChannels == 1) {
    body(0, width, row);
  } else {
    std::array<std::uint8_t, kStripPixels> levels;
    for (int x = 0; x < width; x += kStripPixels) {
      const int count = std::min(kStripPixels, width - x);
      const std::uint8_t* first = row + x * kChannels;
      for (int i = 0; i < count; ++i) {
        levels[i] = luma.rounded(first + i * kChannels);
      }
      body(x, count, levels.data());
    }
  }
}

template <int kChannels>
void count_levels(const Plane& in, LumaReader<kChannels> luma, Counts& counts) {
  cpu::for_each_band(in.height, in.row_bytes(), [&](int begin, int end) {
    // Neighbours are often equal, and would wait for each other's increment in one histogram.
    constexpr int kCopies = 4;
    std::array<Counts, kCopies> copies{};
    for (int y = begin; y < end; ++y) {
      for_each_luma_strip(in.row(y), in.width, luma, [&](int, int count, const auto* levels) {
        int i = 0;
        for (; i + kCopies <= count; i += kCopies) {
          for (int copy = 0; copy < kCopies; ++copy) {
            ++copies[copy][levels[i + copy]];
          }
        }
        for (; i < count; ++i) {
          ++copies[0][levels[i]];
        }
      });
    }
    for (int level = 0; level < kHistogramBins; ++level) {
      std::atomic_ref(counts[level]) +=
          copies[0][level] + copies[1][level] + copies[2][level] + copies[3][level];
    }
  });
}

void make_table(HisteqScratch& scratch, const Levels& levels) {
  Counts up_to{};
  std::partial_sum(scratch.counts.begin(), scratch.counts.end(), up_to.begin());
  scratch.counts = {};
  std::uint32_t darkest = 0;
  for (int level = 0; darkest == 0; ++level) {
    darkest = up_to[cumulative_bin(level, levels)];
  }
  for (int level = 0; level < kHistogramBins; ++level) {
    scratch.table[level] =
        equalized(level, up_to[cumulative_bin(level, levels)], darkest, up_to.back(), levels);
  }
}

template <int kChannels>
void apply_to_strip(const std::uint8_t* table, const std::uint8_t* levels, int count,
                    const std::uint8_t* source, std::uint8_t* __restrict target) {
  if constexpr (kChannels == 1) {
    for (int i = 0; i < count; ++i) {
      target[i] = table[levels[i]];
    }
  } else {
    std::array<std::int16_t, kStripPixels> changes;
    for (int i = 0; i < count; ++i) {
      changes[i] = static_cast<std::int16_t>(table[levels[i]] - levels[i]);
    }
    for (int i = 0; i < count; ++i) {
      for (int channel = 0; channel < kChannels; ++channel) {
        const int index = i * kChannels + channel;
        target[index] = shifted(source[index], channel < 3 ? changes[i] : 0);
      }
    }
  }
}

template <int kChannels>
void apply_table(const Plane& in, const Plane& out, LumaReader<kChannels> luma,
                 const std::uint8_t* table) {
  cpu::for_each_row(in.height, in.row_bytes(), [=](int y) {
    for_each_luma_strip(in.row(y), in.width, luma, [&](int x, int count, const auto* levels) {
      apply_to_strip<kChannels>(table, levels, count, in.row(y) + x * kChannels,
                                out.row(y) + x * kChannels);
    });
  });
}

}  // namespace

void cpu::equalize_luma(const Image& in, const Image& out, HisteqScratch* scratch) {
  with_channels<1, 3, 4>(in.plane(0), [&](auto channels) {
    const LumaReader<decltype(channels)::value> luma(in.format());
    count_levels(in.plane(0), luma, scratch->counts);
    make_table(*scratch, in.color().levels);
    apply_table(in.plane(0), out.plane(0), luma, scratch->table.data());
  });
}

void histeq(const Image& in, const Image& out, HisteqScratch* scratch, const Executor& executor) {
  executor.stream ? cuda::equalize_luma(in, out, scratch, *executor.stream)
                  : cpu::equalize_luma(in, out, scratch);
  for (int index = 1; index < in.plane_count(); ++index) {
    copy_plane(in.plane(index), out.plane(index), executor);
  }
}

}  // namespace cudavision
