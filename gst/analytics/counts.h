// The running counts of one zone or line, in all and by class.
#pragma once

#include <map>

#include "meta/scene.h"

namespace cudavision::counting {

class Counts {
 public:
  struct Tally {
    std::uint64_t entered = 0;
    std::uint64_t left = 0;
    std::uint64_t dwelt = 0;
    std::uint64_t forward = 0;
    std::uint64_t backward = 0;

    [[nodiscard]] std::uint64_t inside() const { return entered - left; }
  };

  // Returns how many there have been of its kind, its direction and its class, with this one.
  std::uint64_t add(const SceneEvent& event);

  [[nodiscard]] const Tally& total() const { return total_; }
  // As an entry of the `counts` property.
  [[nodiscard]] OwnedStructure to_structure(const std::string& name, bool is_zone) const;

 private:
  Tally total_;
  std::map<std::string, Tally> by_label_;
};

// Sets `field` to an array of them.
void set_structures(GstStructure* owner, const char* field, std::vector<OwnedStructure> entries);

}  // namespace cudavision::counting
