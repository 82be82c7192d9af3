// The boxes that `roi-labels` chooses. A missed box is a leak, so letter case does not count.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "meta/scene.h"

namespace cudavision {

class LabelSet {
 public:
  LabelSet() = default;
  // "face, plate", or "*" for every box. Throws std::invalid_argument for separators alone.
  explicit LabelSet(std::string_view text);

  // By its own label, or by the best class of a classification that it relates to.
  [[nodiscard]] bool chooses(const SceneObject& object) const;
  [[nodiscard]] std::vector<Box> chosen_boxes(const Scene& scene) const;

 private:
  [[nodiscard]] bool has(std::string_view name) const;
  [[nodiscard]] bool matches(std::string_view label) const;

  std::vector<std::string> names_;
};

}  // namespace cudavision
