// Memory for the model's inputs of one frame, which is used again and again.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "common/driver.h"

namespace cudavision {

struct Slot {
  driver::Memory memory;
  std::size_t bytes = 0;
  driver::Mark written;
};

// Lends slots, which come back from whichever thread is the last to need them.
class SlotShelf : public std::enable_shared_from_this<SlotShelf> {
 public:
  std::shared_ptr<Slot> borrow() {
    const std::scoped_lock lock(mutex_);
    if (free_.empty()) {
      free_.push_back(std::make_shared<Slot>());
    }
    const std::shared_ptr<Slot> slot = std::move(free_.back());
    free_.pop_back();
    return {slot.get(), [slot, shelf = shared_from_this()](Slot* /*same*/) {
              const std::scoped_lock relock(shelf->mutex_);
              shelf->free_.push_back(slot);
            }};
  }

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<Slot>> free_;
};

}  // namespace cudavision
