// Between floats and the other types that models take and give.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/executor.h"

namespace cudavision {

enum class NumberType : std::uint8_t { kHalf, kFloat, kDouble, kInt32, kInt64 };

// Floats become halves, and every other type becomes floats.
struct Conversion {
  const void* from;
  NumberType from_type;
  void* to;
  std::size_t count;
};

// Calls body(from, to) with pointers of the true types. Each back end has its own Half.
template <class Half, class Body>
void with_types(const Conversion& work, const Body& body) {
  auto* floats = static_cast<float*>(work.to);
  switch (work.from_type) {
    case NumberType::kFloat:
      return body(static_cast<const float*>(work.from), static_cast<Half*>(work.to));
    case NumberType::kHalf:
      return body(static_cast<const Half*>(work.from), floats);
    case NumberType::kDouble:
      return body(static_cast<const double*>(work.from), floats);
    case NumberType::kInt32:
      return body(static_cast<const std::int32_t*>(work.from), floats);
    case NumberType::kInt64:
      return body(static_cast<const std::int64_t*>(work.from), floats);
  }
}

namespace cpu {
void convert(const Conversion& work);
}
namespace cuda {
void convert(const Conversion& work, CudaStream stream);
}

inline void convert(const Conversion& work, const Executor& executor) {
  executor.stream ? cuda::convert(work, *executor.stream) : cpu::convert(work);
}

}  // namespace cudavision
