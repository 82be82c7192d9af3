// Memory for the model's inputs of one frame, which is used again and again.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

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
  std::shared_ptr<InputMemory> borrow() {
    const std::scoped_lock lock(mutex_);
    if (free_.empty()) {
      free_.push_back(std::make_shared<InputMemory>());
    }
    const std::shared_ptr<InputMemory> lent = std::move(free_.back());
    free_.pop_back();
    return {lent.get(), [lent, pool = shared_from_this()](InputMemory* /*same*/) {
              const std::scoped_lock relock(pool->mutex_);
              pool->free_.push_back(lent);
            }};
  }

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<InputMemory>> free_;
};

}  // namespace cudavision
