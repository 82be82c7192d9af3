// Names a stretch of work for Nsight Systems. Without a profiler it costs a few nanoseconds.
#pragma once

#include <nvtx3/nvtx3.hpp>

namespace cudavision {

struct ProfilingDomain {
  static constexpr const char* name = "cudavision";
};

using ProfiledRange = nvtx3::scoped_range_in<ProfilingDomain>;

}  // namespace cudavision
