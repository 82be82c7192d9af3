// Which tracked objects are due to be classified, and where their classes stay meanwhile.
#pragma once

#include <algorithm>
#include <memory>
#include <unordered_map>

#include "meta/scene.h"

namespace cudavision {

// Frames are still in the model when the next ones arrive. So this class, on the element's thread,
// only hands out slots. The RecordWriter alone fills and reads them, in the order of the frames.
class TrackClasses {
 public:
  using Slot = std::shared_ptr<Ranking>;

  // Forgets the tracks that the last frame did not show, once their classes are due anyway.
  void start_frame(GstClockTime now, GstClockTime period) {
    constexpr std::size_t kMostRemembered = 4096;
    now_ = now;
    period_ = period;
    const bool is_full = entries_.size() > kMostRemembered;
    std::erase_if(entries_, [&](const auto& each) {
      return each.second.last_frame != frame_ && (is_full || age_of(each.second) >= period_);
    });
    ++frame_;
  }

  // A predicted box may show what hides the object, so it waits a while for a detected one.
  [[nodiscard]] bool is_due(TrackId track, bool is_predicted) const {
    const auto found = entries_.find(track);
    return found == entries_.end() || age_of(found->second) >= (is_predicted ? 2 : 1) * period_;
  }

  // For a track that is classified on this frame.
  Slot renew(TrackId track) {
    return (entries_[track] = {std::make_shared<Ranking>(), now_, frame_}).slot;
  }

  // For one that is not. Null if it has not been yet.
  Slot carry(TrackId track) {
    const auto found = entries_.find(track);
    if (found == entries_.end()) {
      return nullptr;
    }
    found->second.last_frame = frame_;
    return found->second.slot;
  }

 private:
  struct Entry {
    Slot slot;
    GstClockTime classified = 0;
    std::uint64_t last_frame = 0;
  };

  // Time runs backwards in a loop, and in reverse play.
  [[nodiscard]] GstClockTime age_of(const Entry& entry) const {
    return std::max(now_, entry.classified) - std::min(now_, entry.classified);
  }

  std::unordered_map<TrackId, Entry> entries_;
  std::uint64_t frame_ = 0;
  GstClockTime now_ = 0;
  GstClockTime period_ = 0;
};

}  // namespace cudavision
