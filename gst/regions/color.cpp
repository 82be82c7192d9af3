#include "regions/color.h"

#include <charconv>
#include <cstdint>
#include <format>
#include <optional>
#include <stdexcept>
#include <string_view>

#include "common/handles.h"

namespace cudavision {
namespace {

struct NamedColor {
  std::string_view name;
  std::uint32_t rgb;
};

constexpr NamedColor kNamedColors[]{
    {"black", 0x000000}, {"white", 0xFFFFFF},   {"gray", 0x808080},   {"grey", 0x808080},
    {"red", 0xFF0000},   {"green", 0x008000},   {"lime", 0x00FF00},   {"blue", 0x0000FF},
    {"cyan", 0x00FFFF},  {"magenta", 0xFF00FF}, {"yellow", 0xFFFF00}, {"orange", 0xFFA500},
};

std::optional<std::uint32_t> from_hex(std::string_view digits) {
  std::uint32_t value = 0;
  const bool is_hex = std::from_chars(digits.begin(), digits.end(), value, 16).ptr == digits.end();
  return is_hex ? std::optional(value) : std::nullopt;
}

std::optional<std::uint32_t> rgb_of(std::string_view text) {
  for (const auto& [name, rgb] : kNamedColors) {
    if (text == name) {
      return rgb;
    }
  }
  if (text.starts_with('#') && text.size() == 4) {
    return from_hex(std::string{text[1], text[1], text[2], text[2], text[3], text[3]});
  }
  if (text.starts_with('#') && text.size() == 7) {
    return from_hex(text.substr(1));
  }
  if (text.starts_with("0x") && (text.size() == 8 || text.size() == 10)) {
    return from_hex(text.substr(2));
  }
  return std::nullopt;
}

}  // namespace

std::array<double, 3> parse_color(const std::string& text) {
  const OwnedString lower(g_ascii_strdown(text.c_str(), -1));
  const std::optional<std::uint32_t> rgb = rgb_of(g_strstrip(lower.get()));
  if (!rgb) {
    std::string names;
    for (const NamedColor& color : kNamedColors) {
      names += std::format(" {},", color.name);
    }
    throw std::invalid_argument(std::format(
        "color is \"{}\", but must be{} #rgb, #rrggbb, 0xRRGGBB or 0xAARRGGBB.", text, names));
  }
  const auto channel = [value = *rgb](int shift) { return (value >> shift & 0xFF) / 255.0; };
  return {channel(16), channel(8), channel(0)};
}

}  // namespace cudavision
