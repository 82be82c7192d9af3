// Three kernels: the candidates that pass are listed in any order, put in their true order by
// counting the better ones, and suppressed by one block for each input. No candidate is left out
// for lack of room, so the result is the CPU's.
#include <vector>

#include "core/launch.cuh"
#include "detect/decode.h"

namespace cudavision::detect {
namespace {

constexpr int kListThreads = 128;
constexpr int kSuppressThreads = 1024;  // so that a lane can stand for each warp

// Each list has room for all candidates of each input.
struct Lists {
  Tally* tallies;
  std::uint64_t* keys;  // larger is better, and no two are equal
  Candidate* passed;
  Candidate* ordered;
  int candidates;

  [[nodiscard]] __device__ std::size_t start(unsigned input) const {
    return std::size_t{input} * candidates;
  }
};

__device__ int place_in_grid() { return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); }

__global__ void list_kernel(const __grid_constant__ Outputs outputs, Lists lists) {
  const int index = place_in_grid();
  if (index >= lists.candidates) {
    return;
  }
  Tally& tally = lists.tallies[blockIdx.y];
  const Candidate own =
      decode(outputs, static_cast<int>(blockIdx.y), index, least_score(tally.query));
  if (const int faults = faults_of(own, tally.query); faults != 0) {
    atomicOr(&tally.faults, faults);
  } else if (passes(own, tally.query)) {
    const std::size_t at = lists.start(blockIdx.y) + atomicAdd(&tally.passed, 1);
    lists.keys[at] =
        std::uint64_t{__float_as_uint(fabsf(own.score))} << 32U | ~static_cast<unsigned>(index);
    lists.passed[at] = own;
  }
}

__global__ void order_kernel(Lists lists) {
  const int passed = lists.tallies[blockIdx.y].passed;
  if (place_in_grid() >= passed) {
    return;
  }
  const std::size_t start = lists.start(blockIdx.y);
  const std::uint64_t* keys = lists.keys + start;
  const std::uint64_t own = keys[place_in_grid()];
  int better = 0;
#pragma unroll 16
  for (int other = 0; other < passed; ++other) {
    better += __ldg(&keys[other]) > own ? 1 : 0;
  }
  lists.ordered[start + better] = lists.passed[start + place_in_grid()];
}

// One warp settles its candidates among themselves, best first. It returns the new count.
__device__ int keep_best(const Candidate* of_warp, bool is_alive, const Query& query,
                         Candidate* kept, int count) {
  const int lane = static_cast<int>(threadIdx.x % 32);
  for (unsigned alive = __ballot_sync(~0U, is_alive); alive != 0 && count < query.most_objects;
       alive = __ballot_sync(~0U, is_alive), ++count) {
    const int best = __ffs(static_cast<int>(alive)) - 1;
    if (lane == best) {
      kept[count] = of_warp[lane];
    }
    is_alive = is_alive && lane != best && !suppresses(of_warp[best], of_warp[lane], query.nms_iou);
  }
  return count;
}

// Each thread has one of the next best candidates. In each round all meet the boxes that were kept
// last, and then the first warp with any survivors keeps those.
__global__ void __launch_bounds__(kSuppressThreads) suppress_kernel(Lists lists, Found* found) {
  __shared__ Candidate kept[kMostObjects];
  __shared__ unsigned alive_in_warp[32];
  __shared__ int kept_count;
  const int thread = static_cast<int>(threadIdx.x);
  const int warp = thread / 32;
  const Tally& tally = lists.tallies[blockIdx.x];
  const Candidate* ordered = lists.ordered + lists.start(blockIdx.x);
  const float nms_iou = tally.query.nms_iou;
  const int most = tally.query.most_objects;

  int count = 0;
  for (int first = 0; first < tally.passed && count < most; first += kSuppressThreads) {
    bool is_alive = first + thread < tally.passed;
    const Candidate own = ordered[is_alive ? first + thread : first];
    for (int met = 0, first_warp = 0; first_warp >= 0 && count < most;
         met = count, count = kept_count) {
      for (; met < count && is_alive; ++met) {
        is_alive = !suppresses(kept[met], own, nms_iou);
      }
      const unsigned alive = __ballot_sync(~0U, is_alive);
      if (thread % 32 == 0) {
        alive_in_warp[warp] = alive;
      }
      __syncthreads();
      first_warp = __ffs(static_cast<int>(__ballot_sync(~0U, alive_in_warp[thread % 32] != 0))) - 1;
      if (warp == max(first_warp, 0)) {
        const int now = keep_best(ordered + first + 32 * warp, is_alive, tally.query, kept, count);
        is_alive = false;
        if (thread % 32 == 0) {
          kept_count = now;
        }
      }
      __syncthreads();
    }
  }

  count = without_surplus(kept, count, tally.query);
  Found& result = found[blockIdx.x];
  constexpr unsigned kWords = sizeof(Candidate) / sizeof(int);
  for (unsigned word = threadIdx.x; word < count * kWords; word += kSuppressThreads) {
    reinterpret_cast<int*>(result.objects.data())[word] = reinterpret_cast<int*>(kept)[word];
  }
  if (thread == 0) {
    result.count = count;
    result.faults = tally.faults;
  }
}

}  // namespace
}  // namespace cudavision::detect

namespace cudavision::cuda {

void find_objects(const detect::Outputs& outputs, std::span<const detect::Query> queries,
                  detect::Found* found, std::uint8_t* scratch, CudaStream stream) {
  const std::size_t entries = queries.size() * outputs.candidates();
  detect::Lists lists{.tallies = reinterpret_cast<detect::Tally*>(scratch),
                      .candidates = outputs.candidates()};
  lists.keys = reinterpret_cast<std::uint64_t*>(lists.tallies + queries.size());
  lists.passed = reinterpret_cast<detect::Candidate*>(lists.keys + entries);
  lists.ordered = lists.passed + entries;

  std::vector<detect::Tally> tallies;
  tallies.reserve(queries.size());
  for (const detect::Query& query : queries) {
    tallies.push_back({query});
  }
  // From memory that is not pinned, the call has read it when it returns.
  check(cudaMemcpyAsync(lists.tallies, tallies.data(), sizeof(detect::Tally) * tallies.size(),
                        cudaMemcpyHostToDevice, stream),
        "send the detector's thresholds");
  const auto inputs = static_cast<unsigned>(queries.size());
  const dim3 grid(larger(divide_up(lists.candidates, detect::kListThreads), 1), inputs);
  Launch{"decode boxes", grid, detect::kListThreads, {stream}}(detect::list_kernel, outputs, lists);
  Launch{"order boxes", grid, detect::kListThreads, {stream}}(detect::order_kernel, lists);
  Launch{"suppress boxes", inputs, detect::kSuppressThreads, {stream}}(detect::suppress_kernel,
                                                                       lists, found);
}

}  // namespace cudavision::cuda
