// The part of a region that comes from properties and not with the frame: an image and polygons.
#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "common/derived.h"
#include "regions/bitmap.h"
#include "regions/polygons.h"

namespace cudavision {

// Each call redoes only what has changed.
class StillRegion {
 public:
  // Either may be empty. These throw if the file or the text cannot be read.
  void load_image(const std::string& location);
  void set_polygons(const std::string& text);

  // Differs after any change of the image or the polygons.
  [[nodiscard]] unsigned revision() const { return revision_; }
  [[nodiscard]] bool is_absent() const { return image_->values.empty() && polygons_->empty(); }
  [[nodiscard]] const Bitmap& image() const { return *image_; }

  // The union of the two. It lasts until the next call.
  const Bitmap& draw(int width, int height);
  [[nodiscard]] bool drew_an_empty_polygon() const { return drew_an_empty_polygon_; }

 private:
  Derived<std::string, Bitmap> image_;
  Derived<std::string, std::vector<Polygon>> polygons_;
  Derived<std::tuple<unsigned, int, int>, Bitmap> fitted_image_;
  Bitmap drawn_;
  bool drew_an_empty_polygon_ = false;
  unsigned image_revision_ = 0;
  unsigned revision_ = 0;
};

}  // namespace cudavision
