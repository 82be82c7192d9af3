#include <cstring>
#include <vector>

#include "convolve/sums_cpu.h"
#include "core/parallel.h"

namespace cudavision::cpu {
namespace {

class TapList {
 public:
  void add(int offset, double weight) {
    if (weight != 0) {
      taps_.push_back({offset, static_cast<float>(weight)});
    }
  }

  // sums[i] becomes `bias` plus each weight times source[i + offset]. A run of sums stays in
  // registers through all the taps.
  void weigh(const float* source, int count, float bias, float* sums) const {
    using Vector = Simd<float>::Vector;
    constexpr int kLanes = Simd<float>::kLanes;
    constexpr int kVectors = FloatPatch::kRun / kLanes;
    for (int first = 0; first < count; first += FloatPatch::kRun) {
      Vector run[kVectors];
#pragma GCC unroll 8
      for (Vector& sum : run) {
        sum = Vector{} + bias;
      }
      for (const Tap& tap : taps_) {
        const float* samples = source + first + tap.offset;
#pragma GCC unroll 8
        for (int index = 0; index < kVectors; ++index) {
          Vector loaded;
          std::memcpy(&loaded, samples + index * kLanes, sizeof loaded);
          run[index] += tap.weight * loaded;
        }
      }
#pragma GCC unroll 8
      for (int index = 0; index < kVectors; ++index) {
        const Vector sum = run[index];
        std::memcpy(sums + first + index * kLanes, &sum, sizeof sum);
      }
    }
  }

 private:
  struct Tap {
    int offset;
    float weight;
  };
  std::vector<Tap> taps_;
};

}  // namespace

void sum_directly(const FloatPatch& source, const PlaneConvolution& plan, const FloatPatch& sums) {
  TapList taps;
  for (int y = 0; y < plan.weights.height; ++y) {
    for (int x = 0; x < plan.weights.width; ++x) {
      taps.add(y * source.pitch() + x * source.channels, plan.weights.at(x, y));
    }
  }
  on_this_thread(0, sums.height, [&](int y) {
    taps.weigh(source.row(y), sums.row_samples(), static_cast<float>(plan.bias), sums.row(y));
  });
}

void sum_by_terms(const FloatPatch& source, const PlaneConvolution& plan, const FloatPatch& sums) {
  const auto terms = static_cast<int>(plan.terms.size());
  std::vector<TapList> down(terms);
  TapList across;
  for (int term = 0; term < terms; ++term) {
    for (int y = 0; y < plan.weights.height; ++y) {
      down[term].add(y * source.pitch(), plan.terms[term].down[y]);
    }
    for (int x = 0; x < plan.weights.width; ++x) {
      across.add(term * source.pitch() + x * source.channels, plan.terms[term].across[x]);
    }
  }
  std::vector<float> columns(plan.terms.size() * source.pitch());  // a row for each term
  on_this_thread(0, sums.height, [&](int y) {
    for (int term = 0; term < terms; ++term) {
      down[term].weigh(source.row(y), source.row_samples(), 0, &columns[term * source.pitch()]);
    }
    across.weigh(columns.data(), sums.row_samples(), static_cast<float>(plan.bias), sums.row(y));
  });
}

}  // namespace cudavision::cpu
