// From a detector's raw outputs to its objects: decoding, a threshold and suppression.
#pragma once

#include <cstddef>
#include <span>

#include "core/executor.h"
#include "detect/outputs.h"

namespace cudavision::detect {

inline constexpr int kMostObjects = 2000;

// In the pixels of the model's input, whose first pixel spans 0..1.
struct Candidate {
  float left;
  float top;
  float right;
  float bottom;
  float score;
  int class_id;
};

// What is asked of one input.
struct Query {
  float threshold = 0;  // the least score, from 0
  float nms_iou = 1;    // a box goes if it overlaps a better one of its class by more
  int most_objects = kMostObjects;
  // Weak boxes score from this up to the threshold. They follow the others, which they cannot
  // change, and fill the list to most_with_weak at most.
  float weakest = 1;
  int most_with_weak = 0;
  std::array<std::uint32_t, kMostClasses / 32> unwanted_classes{};  // a bit for each
};

// Values that no detector of the family would give, as bits.
enum Fault : std::uint8_t { kNotANumber = 1, kScoreAboveOne = 2, kNoSuchClass = 4 };

struct Found {
  int count;
  int faults;
  std::array<Candidate, kMostObjects> objects;  // best first, and of equals the model's first
};

// One input's part of a GPU's scratch starts with this.
struct alignas(8) Tally {
  Query query;
  int passed = 0;
  int faults = 0;
};

inline std::size_t scratch_bytes(const Outputs& outputs, std::size_t inputs) {
  return inputs *
         (sizeof(Tally) + outputs.candidates() * (sizeof(std::uint64_t) + 2 * sizeof(Candidate)));
}

}  // namespace cudavision::detect

namespace cudavision {

// `found` has one entry for each query, and so for each of the batch's first inputs.
namespace cpu {
void find_objects(const detect::Outputs& outputs, std::span<const detect::Query> queries,
                  detect::Found* found);
}
// `found` may be in pinned memory: only the objects are written. `scratch` may hold anything.
namespace cuda {
void find_objects(const detect::Outputs& outputs, std::span<const detect::Query> queries,
                  detect::Found* found, std::uint8_t* scratch, CudaStream stream);
}

inline void find_objects(const detect::Outputs& outputs, std::span<const detect::Query> queries,
                         detect::Found* found, std::uint8_t* scratch, const Executor& executor) {
  executor.stream ? cuda::find_objects(outputs, queries, found, scratch, *executor.stream)
                  : cpu::find_objects(outputs, queries, found);
}

}  // namespace cudavision
