// Runs the CPU loops on every core and with the widest vectors that the processor has.
#pragma once

namespace cudavision::cpu {
namespace detail {

using BandFunction = void (*)(const void* body, int begin, int end);

void run_bands(int rows, int work_per_row, BandFunction function, const void* body);
bool has_avx2();

// `flatten` inlines the whole loop, so the compiler vectorises it once for each instruction set.
template <class Body>
[[gnu::flatten]] void baseline_band(const void* body, int begin, int end) {
  (*static_cast<const Body*>(body))(begin, end);
}

#ifdef __x86_64__
template <class Body>
[[gnu::flatten, gnu::target("avx2,fma")]] void avx2_band(const void* body, int begin, int end) {
  (*static_cast<const Body*>(body))(begin, end);
}
#endif

}  // namespace detail

// Calls body(begin, end) for bands of rows that together cover 0..rows, and returns when all are
// done. `work_per_row`, roughly in samples, keeps small images on one thread. `body` must not
// throw. One set of threads serves the whole process, however many streams call at once.
template <class Body>
void for_each_band(int rows, int work_per_row, const Body& body) {
  detail::BandFunction function = detail::baseline_band<Body>;
#ifdef __x86_64__
  if (detail::has_avx2()) {
    function = detail::avx2_band<Body>;
  }
#endif
  detail::run_bands(rows, work_per_row, function, &body);
}

// Calls body(y) for each row.
template <class Body>
void for_each_row(int rows, int work_per_row, const Body& body) {
  for_each_band(rows, work_per_row, [&](int begin, int end) {
    // Bytes that a loop stores could alias the captures, unless those are a local copy.
    const Body local = body;
    for (int y = begin; y < end; ++y) {
      local(y);
    }
  });
}

}  // namespace cudavision::cpu
