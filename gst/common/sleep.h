// A pause for a std::jthread that its owner can cut short.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

namespace cudavision {

using Seconds = std::chrono::duration<double>;

// Returns false, and at once, if a stop is requested.
inline bool sleep_for(Seconds time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  return !std::condition_variable_any().wait_for(lock, stop, time,
                                                 [&] { return stop.stop_requested(); });
}

}  // namespace cudavision
