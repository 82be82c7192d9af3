// Finds the separate parts of a region, so that each can be hidden as coarsely as its size asks.
#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "regions/bitmap.h"

namespace cudavision {
namespace {

// Disjoint sets. The earliest part of a set stands for it, and holds its bounds.
class Parts {
 public:
  int add(const Box& bounds) {
    const int part = static_cast<int>(parents_.size());
    parents_.push_back(part);
    bounds_.push_back(bounds);
    return part;
  }

  void extend(int part, const Box& box) {
    Box& bounds = bounds_[root_of(part)];
    bounds = hull(bounds, box);
  }

  void join(int one, int other) {
    const auto [first, second] = std::minmax({root_of(one), root_of(other)});
    parents_[second] = first;
    extend(first, std::exchange(bounds_[second], {}));
  }

  std::vector<Box> bounds() && {
    std::erase(bounds_, Box{});
    return std::move(bounds_);
  }

 private:
  int root_of(int part) {
    while (parents_[part] != part) {
      parents_[part] = parents_[parents_[part]];
      part = parents_[part];
    }
    return part;
  }

  std::vector<int> parents_;
  std::vector<Box> bounds_;
};

// Non-zero pixels that follow one another in a row.
struct Run {
  int left;
  int right;
  int part = 0;
};

// Polygons may change on every frame, so neither search goes a byte at a time.
void find_runs(std::span<const std::uint8_t> row, std::vector<Run>& runs) {
  static constexpr std::array<std::uint8_t, 16> kBlank{};
  const std::uint8_t* const end = row.data() + row.size();
  runs.clear();
  for (const std::uint8_t* at = row.data(); at != end;) {
    if (*at != 0) {
      const auto* zero = static_cast<const std::uint8_t*>(std::memchr(at, 0, end - at));
      const std::uint8_t* past = zero != nullptr ? zero : end;
      runs.push_back({static_cast<int>(at - row.data()), static_cast<int>(past - row.data())});
      at = past;
    } else if (end - at >= std::ssize(kBlank) && std::equal(kBlank.begin(), kBlank.end(), at)) {
      at += kBlank.size();
    } else {
      ++at;
    }
  }
}

}  // namespace

std::vector<Box> zones_of(const Bitmap& region) {
  Parts parts;
  std::vector<Run> above;
  std::vector<Run> runs;
  for (int y = 0; y < region.height; ++y) {
    find_runs(region.row(y), runs);
    auto first = above.begin();
    for (Run& run : runs) {
      first = std::find_if(first, above.end(), [&](Run other) { return other.right >= run.left; });
      const auto last =
          std::find_if(first, above.end(), [&](Run other) { return other.left > run.right; });
      const Box box{run.left, y, run.right, y + 1};
      run.part = first != last ? first->part : parts.add(box);
      parts.extend(run.part, box);
      std::for_each(first, last, [&](Run other) { parts.join(run.part, other.part); });
    }
    std::swap(above, runs);
  }
  return std::move(parts).bounds();
}

}  // namespace cudavision
