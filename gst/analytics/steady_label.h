// The class of a track, by a vote among the recent boxes that continued it.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>

namespace cudavision {

class SteadyLabel {
 public:
  // `seconds` have passed since the last vote.
  void vote(std::string_view label, int class_id, float confidence, float seconds) {
    for (Tally& tally : tallies_) {
      tally.weight *= kMemory / (kMemory + seconds);
    }
    auto* own = std::ranges::find(tallies_, label, &Tally::label);
    if (own == tallies_.end()) {
      own = std::ranges::min_element(tallies_.begin() + 1, tallies_.end(), {}, &Tally::weight);
      *own = {std::string(label)};
    }
    own->class_id = class_id;
    own->weight += confidence;
    if (own->weight >= kLead * tallies_[0].weight) {
      std::iter_swap(own, tallies_.begin());
    }
  }

  [[nodiscard]] const std::string& text() const { return tallies_[0].label; }
  [[nodiscard]] int class_id() const { return tallies_[0].class_id; }

 private:
  static constexpr float kMemory = 5;  // seconds
  static constexpr float kLead = 2;    // times the votes of the present label replace it

  struct Tally {
    std::string label;
    int class_id = -1;
    float weight = 0;
  };

  std::array<Tally, 4> tallies_;  // the present label's comes first
};

}  // namespace cudavision
