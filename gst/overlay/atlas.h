// The pixels of all texts that are in use, in two sizes. Each text is rasterised once.
#pragma once

#include <array>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "overlay/typesetter.h"

namespace cudavision::overlay {

enum class TextSize : std::uint8_t { kNormal, kSmall };

struct Text {
  Box box;      // of its ink, from the top left of its place in a line
  int offset;   // of that ink in the atlas
  int advance;  // to where the next text begins
};

class Atlas {
 public:
  Atlas(const std::string& font, int font_pixels, int frame_width);

  [[nodiscard]] const Typesetter& typesetter(TextSize size) const { return face(size).typesetter; }

  // Forgets all texts if they have filled their room.
  void start_frame();
  // In a frame that fills the room twice over, further texts are empty.
  Text find(const std::string& words, TextSize size);

  [[nodiscard]] std::span<const std::uint8_t> pixels() const { return pixels_; }
  // Where the pixels begin that have been written since the last call.
  std::size_t take_first_new() { return std::exchange(first_new_, pixels_.size()); }

 private:
  struct Face {
    Typesetter typesetter;
    std::unordered_map<std::string, Text> texts;
  };

  [[nodiscard]] const Face& face(TextSize size) const {
    return faces_.at(static_cast<std::size_t>(size));
  }

  std::array<Face, 2> faces_;
  std::size_t room_;
  std::size_t used_ = 0;  // by the pixels and the keys
  std::vector<std::uint8_t> pixels_;
  std::size_t first_new_ = 0;
};

}  // namespace cudavision::overlay
