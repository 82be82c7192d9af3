#include "overlay/palette.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/color.h"

namespace cudavision::overlay {
namespace {

// Distinct to colour-blind eyes too.
constexpr std::array<Color, 6> kBoxColors{{{1, 0.85, 0.2},
                                           {0.4, 0.8, 1},
                                           {0.3, 0.9, 0.65},
                                           {1, 0.65, 0.3},
                                           {0.95, 0.65, 0.85},
                                           {0.9, 0.9, 0.9}}};
constexpr std::array<Color, 6> kZoneColors{
    {{0, 0.85, 1}, {1, 0.25, 0.6}, {1, 0.8, 0}, {0.2, 0.95, 0.3}, {0.65, 0.45, 1}, {1, 0.45, 0.1}}};

// Each detector has numbers of its own, as the ids of all begin at 0.
std::map<std::string, std::uint32_t> number_classes(const Scene& scene) {
  constexpr std::uint32_t kNumbersEach = 1001;
  std::map<std::string, std::uint32_t> numbers;
  for (std::uint32_t first = 0; const DetectorResults& found : scene.detections()) {
    for (const Detection& detection : found.detections) {
      if (detection.class_id >= 0) {
        numbers.try_emplace(detection.label, first + detection.class_id);
      }
    }
    first += kNumbersEach;
  }
  return numbers;
}

}  // namespace

// After those of the table, each number turns the hue by the golden angle.
Color numbered_color(std::uint32_t number) {
  if (number < kBoxColors.size()) {
    return kBoxColors.at(number);
  }
  const double hue = 6 * std::fmod(number * std::numbers::phi, 1);
  const auto lack = [&](double offset) {
    const double sector = std::fmod(offset + hue, 6);
    return std::clamp(std::min(sector, 4 - sector), 0.0, 1.0);
  };
  const Color lacks{lack(5), lack(3), lack(1)};
  // Blues and reds are paler, or they would be too dark.
  const double darkening = kLumaRed * lacks[0] + kLumaGreen * lacks[1] + kLumaBlue * lacks[2];
  const double saturation = std::min(0.7, 0.42 / darkening) * (number % 2 == 0 ? 1 : 0.6);
  return {1 - saturation * lacks[0], 1 - saturation * lacks[1], 1 - saturation * lacks[2]};
}

Color zone_color(std::size_t index) { return kZoneColors.at(index % kZoneColors.size()); }

Color ClassColors::of(const std::string& label) {
  if (!numbers_) {
    numbers_ = number_classes(scene_);
  }
  const auto known = numbers_->find(label);
  return numbered_color(known != numbers_->end() ? known->second : g_str_hash(label.c_str()));
}

}  // namespace cudavision::overlay
