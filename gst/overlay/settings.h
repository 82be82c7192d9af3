// The properties of cudaoverlay.
#pragma once

#include <cstdint>
#include <string>

namespace cudavision::overlay {

enum class ColorBy : std::uint8_t { kTrack, kClass };

struct OverlaySettings {
  std::string font = "Sans Bold";
  double text_size = 0.04;
  int top_k = 5;
  int line_width = 0;
  double trail = 2;
  ColorBy color_by = ColorBy::kTrack;
  bool shows_labels = true;
  bool shows_ids = true;
  bool shows_confidence = true;
  bool shows_zones = true;
  bool declutters = true;
  double zone_opacity = 0.12;
};

}  // namespace cudavision::overlay
