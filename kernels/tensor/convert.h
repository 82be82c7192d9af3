// Makes floats of the other types that models give.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/executor.h"

namespace cudavision {

enum class NumberType : std::uint8_t { kHalf, kFloat, kDouble, kInt32, kInt64 };

struct Conversion {
  const void* from;
  NumberType from_type;
  float* to;
  std::size_t count;
};

// Calls body(from) with a pointer of the true type. Each back end has its own Half.
template <class Half, class Body>
void with_type(const Conversion& work, const Body& body) {
  switch (work.from_type) {
    case NumberType::kFloat:
      return body(static_cast<const float*>(work.from));
    case NumberType::kHalf:
      return body(static_cast<const Half*>(work.from));
    case NumberType::kDouble:
      return body(static_cast<const double*>(work.from));
    case NumberType::kInt32:
      return body(static_cast<const std::int32_t*>(work.from));
    case NumberType::kInt64:
      return body(static_cast<const std::int64_t*>(work.from));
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
