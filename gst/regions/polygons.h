// Polygons whose coordinates are parts of the frame: 0,0 is its top left corner, 1,1 the opposite.
#pragma once

#include <string_view>
#include <vector>

#include "core/geometry.h"
#include "regions/bitmap.h"

namespace cudavision {

using Polygon = std::vector<Point<double>>;

// Reads "x,y x,y x,y; ...", a flat list, or nested lists. "" and "[]" hold no polygon. Throws
// std::invalid_argument, with the place of the fault.
std::vector<Polygon> parse_polygons(std::string_view text);

// One list of any length, in the same forms. The text of its std::invalid_argument is a clause with
// the cause, and a sentence with the remedy.
Polygon parse_points(std::string_view text);

// Where its edges cross, parts that it winds around in opposite ways cancel out.
double enclosed_area(const Polygon& polygon);

// Adds the pixels whose centres it winds around. A centre on a left or a top edge is inside.
// Returns whether it covers any pixel.
bool fill_polygon(const Polygon& polygon, Bitmap& region);

}  // namespace cudavision
