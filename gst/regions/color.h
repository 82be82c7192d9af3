// A colour as users write it.
#pragma once

#include <array>
#include <string>

namespace cudavision {

// R, G and B in 0..1, from a CSS name, #rgb, #rrggbb, 0xRRGGBB or 0xAARRGGBB, whose alpha is
// ignored. Throws std::invalid_argument.
std::array<double, 3> parse_color(const std::string& text);

}  // namespace cudavision
