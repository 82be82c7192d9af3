#include "overlay/typesetter.h"

#include <pango/pangocairo.h>

#include <algorithm>
#include <stdexcept>

#include "core/image.h"

namespace cudavision::overlay {

// The default font map belongs to one thread, and streaming threads come and go.
Typesetter::Typesetter(const std::string& font, int font_pixels, int most_width)
    : fonts_(pango_cairo_font_map_new()),
      margin_(font_pixels / 4),
      line_height_(2 * (font_pixels * 7 / 10)) {
  const GRef<PangoContext> context(pango_font_map_create_context(fonts_.get()));
  const std::unique_ptr<PangoFontDescription, Releaser<pango_font_description_free>> description(
      pango_font_description_from_string(font.c_str()));
  pango_font_description_set_absolute_size(description.get(), font_pixels * PANGO_SCALE);
  if (!GRef<PangoFont>(pango_context_load_font(context.get(), description.get()))) {
    throw std::runtime_error(
        "There is no font to draw labels with. Install one, such as DejaVu Sans, and fontconfig.");
  }
  layout_.reset(pango_layout_new(context.get()));
  pango_layout_set_font_description(layout_.get(), description.get());
  pango_layout_set_single_paragraph_mode(layout_.get(), TRUE);
  pango_layout_set_ellipsize(layout_.get(), PANGO_ELLIPSIZE_END);
  pango_layout_set_width(layout_.get(), std::max(most_width, 1) * PANGO_SCALE);
}

Lettering Typesetter::render(const std::string& text) const {
  constexpr std::size_t kMostBytes = 1000;
  const OwnedString valid = valid_utf8(text.substr(0, kMostBytes));  // may cut a character
  pango_layout_set_text(layout_.get(), valid.get(), -1);
  PangoRectangle ink;
  PangoRectangle extent;
  pango_layout_get_pixel_extents(layout_.get(), &ink, &extent);
  const Point<int> origin{-extent.x, (line_height_ - extent.height) / 2};
  // Smoothing can reach a pixel past the outlines.
  const Box box =
      intersection({origin.x + ink.x - 1, origin.y + ink.y - 1, origin.x + ink.x + ink.width + 1,
                    origin.y + ink.y + ink.height + 1},
                   {-margin_, 0, std::min(extent.width + margin_, kMaxDimension), line_height_});
  if (box.is_empty()) {
    return {.advance = extent.width};
  }
  Bitmap line(box.width(), box.height());

  const std::unique_ptr<cairo_surface_t, Releaser<cairo_surface_destroy>> surface(
      cairo_image_surface_create(CAIRO_FORMAT_A8, line.width, line.height));
  const std::unique_ptr<cairo_t, Releaser<cairo_destroy>> pen(cairo_create(surface.get()));
  cairo_move_to(pen.get(), origin.x - box.left, origin.y - box.top);
  pango_cairo_show_layout(pen.get(), layout_.get());
  cairo_surface_flush(surface.get());
  if (const cairo_status_t status = cairo_status(pen.get()); status != CAIRO_STATUS_SUCCESS) {
    throw std::runtime_error(std::string("Cairo could not draw a label: ") +
                             cairo_status_to_string(status) + ". Lower text-size.");
  }
  for (int y = 0; y < line.height; ++y) {
    std::copy_n(cairo_image_surface_get_data(surface.get()) +
                    y * cairo_image_surface_get_stride(surface.get()),
                line.width, line.row(y).begin());
  }
  return {std::move(line), {box.left, box.top}, extent.width};
}

}  // namespace cudavision::overlay
