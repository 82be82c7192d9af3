// Turns a line of text into pixels with Pango. The text is never read as markup.
#pragma once

#include <pango/pango.h>

#include <string>

#include "common/handles.h"
#include "regions/bitmap.h"

namespace cudavision {

class Typesetter {
 public:
  Typesetter() = default;
  // `font` is a family and a style, such as "Sans Bold". Longer lines end in an ellipsis.
  Typesetter(const std::string& font, int font_pixels, int most_width);

  // All lines have this height, whatever their script, so that they stack evenly.
  [[nodiscard]] int line_height() const { return line_height_; }

  // The share of ink in each pixel, with a margin on both sides.
  [[nodiscard]] Bitmap render(const std::string& text) const;

 private:
  template <class T>
  using GRef = std::unique_ptr<T, Releaser<g_object_unref>>;

  GRef<PangoFontMap> fonts_;
  GRef<PangoLayout> layout_;
  int margin_ = 0;
  int line_height_ = 0;
  int most_width_ = 0;
};

}  // namespace cudavision
