#include "overlay/atlas.h"

#include <algorithm>

namespace cudavision::overlay {
namespace {

constexpr int kLeastFontPixels = 12;

Typesetter typesetter_for(const std::string& font, int font_pixels, int frame_width) {
  const int pixels = std::max(font_pixels, kLeastFontPixels);
  // A name leaves room for an id and a confidence beside it.
  return {font, pixels, std::max(frame_width - 7 * pixels, frame_width / 2)};
}

// For hundreds of labels.
std::size_t room_for(std::size_t line_height) {
  return std::min(2048 * line_height * line_height, std::size_t{128} << 20U);
}

}  // namespace

Atlas::Atlas(const std::string& font, int font_pixels, int frame_width)
    : faces_{Face{typesetter_for(font, font_pixels, frame_width)},
             Face{typesetter_for(font, font_pixels * 11 / 20, frame_width)}},
      room_(room_for(typesetter(TextSize::kNormal).line_height())) {}

void Atlas::start_frame() {
  if (used_ > room_) {
    for (Face& each : faces_) {
      each.texts.clear();
    }
    pixels_.clear();
    used_ = first_new_ = 0;
  }
}

Text Atlas::find(const std::string& words, TextSize size) {
  auto& [typesetter, texts] = faces_.at(static_cast<std::size_t>(size));
  if (const auto known = texts.find(words); known != texts.end()) {
    return known->second;
  }
  if (used_ > 2 * room_) {
    return {};
  }
  const auto [ink, at, advance] = typesetter.render(words);
  const Text text{
      {at.x, at.y, at.x + ink.width, at.y + ink.height}, static_cast<int>(pixels_.size()), advance};
  pixels_.insert(pixels_.end(), ink.values.begin(), ink.values.end());
  used_ += ink.values.size() + words.size();
  return texts[words] = text;
}

}  // namespace cudavision::overlay
