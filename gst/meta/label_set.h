// The labels that `roi-labels` or `classes` chooses. A missed box is a leak, so letter case does
// not count.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "meta/scene.h"

namespace cudavision {

class LabelSet {
 public:
  LabelSet() = default;
  // "face, plate", or "*" for every box. Throws std::invalid_argument for separators alone.
  explicit LabelSet(std::string_view text, std::string_view property = "roi-labels");

  bool operator==(const LabelSet&) const = default;

  [[nodiscard]] bool is_empty() const { return names_.empty(); }
  [[nodiscard]] bool matches(std::string_view label) const;
  [[nodiscard]] std::optional<std::string> first_missing_from(
      const std::vector<std::string>& labels) const;

  // Whether it names nothing but those, and so not "*".
  [[nodiscard]] bool names_only(const std::vector<std::string>& labels) const {
    return !has("*") && !first_missing_from(labels);
  }

  // By its own label, or by the best class of a classification that it relates to. A zone is chosen
  // only by its name.
  [[nodiscard]] bool chooses(const SceneObject& object) const;
  [[nodiscard]] std::vector<Box> chosen_boxes(const Scene& scene) const;

 private:
  [[nodiscard]] bool has(std::string_view name) const;
  [[nodiscard]] bool has_name_in(std::string_view label) const;

  std::vector<std::string> names_;
};

}  // namespace cudavision
