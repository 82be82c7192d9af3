// Memory for the model's inputs of one frame, which is used again and again.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>

#include "gpu/driver.h"

namespace cudavision {

struct InputMemory {
  driver::Memory memory;
  std::size_t bytes = 0;
  driver::Mark written;
};

// Lends memory, which comes back from whichever thread is the last to need it.
class InputPool : public std::enable_shared_from_this<InputPool> {
 public:
  // A loan waits while both are reached.
  struct Limit {
    std::size_t loans;
    std::size_t bytes;
  };

  // The borrower grows it if it is too small.
  std::shared_ptr<InputMemory> borrow(std::size_t bytes, const Limit& limit) {
    std::unique_lock lock(mutex_);
    returned_.wait(lock, [&] { return lent_.loans < limit.loans || lent_.bytes < limit.bytes; });
    lent_ = {lent_.loans + 1, lent_.bytes + bytes};
    const std::shared_ptr<InputMemory> lent = take(bytes);
    return {lent.get(), [lent, bytes, pool = shared_from_this()](InputMemory* /*same*/) {
              const std::scoped_lock relock(pool->mutex_);
              pool->free_.emplace(lent->bytes, lent);
              pool->lent_ = {pool->lent_.loans - 1, pool->lent_.bytes - bytes};
              pool->returned_.notify_one();
            }};
  }

 private:
  // Large ones are kept for large needs, or in time all would have grown large.
  std::shared_ptr<InputMemory> take(std::size_t bytes) {
    constexpr std::size_t kMostExcess = 4;
    auto chosen = free_.lower_bound(bytes);
    if (chosen == free_.end() || chosen->first > kMostExcess * bytes) {
      if (chosen == free_.begin()) {
        return std::make_shared<InputMemory>();
      }
      --chosen;
    }
    return std::move(free_.extract(chosen).mapped());
  }

  std::mutex mutex_;
  std::condition_variable returned_;
  std::multimap<std::size_t, std::shared_ptr<InputMemory>> free_;  // by their bytes
  Limit lent_{};
};

}  // namespace cudavision
