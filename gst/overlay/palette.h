// The colours of what is drawn. They are the same on every frame and in every run.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "meta/scene.h"

namespace cudavision::overlay {

using Color = std::array<double, 3>;  // R, G and B in 0..1

inline constexpr Color kBlack{0, 0, 0};
inline constexpr Color kWhite{1, 1, 1};

// Light enough for black text. Numbers that are close get colours that are far apart.
Color numbered_color(std::uint32_t number);
// Stronger than those, for the zone or line with that index.
Color zone_color(std::size_t index);

class ClassColors {
 public:
  explicit ClassColors(const Scene& scene) : scene_(scene) {}
  Color of(const std::string& label);

 private:
  Scene scene_;
  // Of the labels whose class has an id. A frame in which all is tracked never needs them.
  std::optional<std::map<std::string, std::uint32_t>> numbers_;
};

}  // namespace cudavision::overlay
