// Turns a line of text into pixels with Pango. The text is never read as markup.
#pragma once

#include <pango/pango.h>

#include <string>

#include "common/handles.h"
#include "regions/bitmap.h"

namespace cudavision::overlay {

struct Lettering {
  Bitmap ink;       // its share of each pixel
  Point<int> at;    // of the bitmap, from the top left of the text's place in its line
  int advance = 0;  // to where the next text begins
};

class Typesetter {
 public:
  // `font` is a family and a style, such as "Sans Bold". Longer lines end in an ellipsis.
  Typesetter(const std::string& font, int font_pixels, int most_width);

  // All lines have this height, whatever their script, so that they stack evenly.
  [[nodiscard]] int line_height() const { return line_height_; }

  // What a line needs on either side. No ink reaches further.
  [[nodiscard]] int margin() const { return margin_; }

  [[nodiscard]] Lettering render(const std::string& text) const;

 private:
  template <class T>
  using GRef = std::unique_ptr<T, Releaser<g_object_unref>>;

  GRef<PangoFontMap> fonts_;
  GRef<PangoLayout> layout_;
  int margin_;
  int line_height_;
};

}  // namespace cudavision::overlay
