// A detector's boxes for one frame, arranged for the tracker to search.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "analytics/motion.h"

namespace cudavision {

struct FoundBox {
  Box box;
  std::string_view label;
  int class_id = -1;
  double confidence = -1;  // negative where it is not known, which counts as sure
  bool is_weak = false;    // whatever its confidence
  std::string_view detector;
};

class Sightings {
 public:
  enum class Role : std::uint8_t {
    kStrong,  // it can start a track
    kWeak,    // it can only continue one
    kDouble,  // a more confident box covers nearly the same pixels, perhaps with another class
  };

  struct Entry {
    Place place;
    float confidence;
    Role role;
    bool is_taken;
    int index;  // among those given
    const FoundBox* given;
  };

  // It leaves out boxes that are empty or absurdly far out. `given` must outlive it.
  Sightings(std::span<const FoundBox> given, double threshold);

  // From left to right by their centres.
  [[nodiscard]] std::span<Entry> all() { return entries_; }
  [[nodiscard]] std::span<Entry> between(float left, float right);

 private:
  void find_doubles();

  std::vector<Entry> entries_;
};

}  // namespace cudavision
