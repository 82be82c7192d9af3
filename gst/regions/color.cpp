#include "regions/color.h"

#include <pango/pango.h>

#include <format>
#include <stdexcept>

#include "readers/regex.h"

namespace cudavision {

std::array<double, 3> parse_color(const std::string& text) {
  const std::vector<std::string> found =
      Regex(R"((?i)^\s*(?|(?:0x(?:[\da-f]{2})?)([\da-f]{6})()|()(#\w{3}|#\w{6}|[a-z]+))\s*$)")
          .find(text);
  PangoColor color;
  if (found.empty() ||
      !pango_color_parse(&color, (found[1].empty() ? found[2] : '#' + found[1]).c_str())) {
    throw std::invalid_argument(
        std::format("color is \"{}\", but must be black, white or another of CSS's names, #rgb, "
                    "#rrggbb, 0xRRGGBB or 0xAARRGGBB.",
                    text));
  }
  constexpr double kFull = G_MAXUINT16;
  return {color.red / kFull, color.green / kFull, color.blue / kFull};
}

}  // namespace cudavision
