// What the streams that have ended leave for the next ones. To allocate or free memory or a decoder
// holds up all work in a context, which for short files costs more than their frames do.
#pragma once

#include <chrono>
#include <list>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include "gpu/driver.h"

namespace cudavision {

// The started elements of a context own it together. What nobody takes is freed after a moment.
class Spares : NoCopy {
 public:
  using Thing = std::shared_ptr<void>;
  enum class Place : std::uint8_t { kDevice, kPinned };

  static std::shared_ptr<Spares> of(GstCudaContext* context);
  explicit Spares(GstCudaContext* context);

  // Things of one kind can stand in for each other. Null if there is none.
  Thing take(const std::string& kind);
  // The GPU must have finished with it.
  void keep(std::string kind, std::size_t bytes, Thing thing);

  // A spare, or else new memory. Its content is undefined.
  driver::Memory take_memory(Place place, std::size_t bytes);
  void keep_memory(Place place, std::size_t bytes, driver::Memory memory);

 private:
  using Clock = std::chrono::steady_clock;
  struct Spare {
    std::string kind;
    std::size_t bytes;
    Thing thing;
    Clock::time_point since;
  };

  void shrink_to(std::size_t most_bytes);
  void free_old();

  ObjectRef<GstCudaContext> context_;
  std::mutex mutex_;
  std::list<Spare> spares_;                          // the newest first
  std::map<std::string, Clock::time_point> wanted_;  // when each kind was last asked for
  std::jthread sweeper_;
};

}  // namespace cudavision
