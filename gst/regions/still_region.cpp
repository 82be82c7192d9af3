#include "regions/still_region.h"

#include "regions/mask_image.h"
#include "regions/scale.h"

namespace cudavision {

void StillRegion::load_image(const std::string& location) {
  const bool is_new = image_.update(location, [](const std::string& path) {
    return path.empty() ? Bitmap() : read_mask_image({"location", path});
  });
  if (is_new) {
    image_revision_ = ++revision_;
  }
}

void StillRegion::set_polygons(const std::string& text) {
  if (polygons_.update(text, parse_polygons)) {
    ++revision_;
  }
}

const Bitmap& StillRegion::draw(int width, int height) {
  fitted_image_.update({image_revision_, width, height}, [&](const auto& /*source*/) {
    return image_->values.empty() ? Bitmap(width, height) : scaled(*image_, width, height);
  });
  drawn_ = *fitted_image_;
  for (const Polygon& polygon : *polygons_) {
    drew_an_empty_polygon_ |= !fill_polygon(polygon, drawn_);
  }
  return drawn_;
}

}  // namespace cudavision
