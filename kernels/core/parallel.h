// Runs the CPU loops on every core and with the widest vectors that the processor has.
#pragma once

#include <functional>
#include <type_traits>

namespace cudavision::cpu {
namespace detail {

using BandFunction = void (*)(const void* body, int begin, int end);

void run_bands(int rows, int work_per_row, BandFunction function, const void* body);

// `flatten` inlines the whole loop, so the compiler vectorises it once for each instruction set.
// Nothing vectorises among a sanitizer's checks, and such a loop would take minutes to compile.
#ifdef __SANITIZE_ADDRESS__
#define CUDAVISION_FLATTEN
#else
#define CUDAVISION_FLATTEN [[gnu::flatten]]
#endif

template <class Body>
CUDAVISION_FLATTEN void baseline_band(const void* body, int begin, int end) {
  (*static_cast<const Body*>(body))(begin, end);
}

#ifdef __x86_64__
template <class Body>
[[gnu::flatten, gnu::target("avx2,fma")]] void avx2_band(const void* body, int begin, int end) {
  (*static_cast<const Body*>(body))(begin, end);
}
#endif

template <class Body>
BandFunction band_function() {
#if defined(__x86_64__) && !defined(__SANITIZE_ADDRESS__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    return avx2_band<Body>;
  }
#endif
  return baseline_band<Body>;
}

template <class Body>
auto row_by_row(const Body& body) {
  return [&body](int begin, int end) {
    // Bytes that a loop stores could alias the captures, unless those are a local copy.
    const Body local = body;
    for (int y = begin; y < end; ++y) {
      local(y);
    }
  };
}

}  // namespace detail

// Calls body(begin, end) for bands of rows that together cover 0..rows, and returns when all are
// done. `work_per_row`, roughly in samples, keeps small images on one thread. `body` must not
// throw. One set of threads serves the whole process, however many streams call at once.
template <class Body>
void for_each_band(int rows, int work_per_row, const Body& body) {
  detail::run_bands(rows, work_per_row, detail::band_function<Body>(), &body);
}

// Calls body(y) for each row.
template <class Body>
void for_each_row(int rows, int work_per_row, const Body& body) {
  for_each_band(rows, work_per_row, detail::row_by_row(body));
}

// The same for the rows begin..end, without other threads.
template <class Body>
void on_this_thread(int begin, int end, const Body& body) {
  const auto band = detail::row_by_row(body);
  detail::band_function<std::remove_const_t<decltype(band)>>()(&band, begin, end);
}

// Shares out tasks that have their own loops, so that nothing is gained by inlining them.
void for_each_task(int count, int work_per_task, const std::function<void(int)>& task);

}  // namespace cudavision::cpu
