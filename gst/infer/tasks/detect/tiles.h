// Looks at a frame in overlapping parts as well as whole, and joins what the parts saw.
#pragma once

#include <string>
#include <vector>

#include "meta/scene.h"

namespace cudavision {

struct TileGrid {
  int columns = 1;
  int rows = 1;
};

// "3x2", or "2" for 2x2. Throws std::invalid_argument.
TileGrid parse_tiles(const std::string& text);

// The whole frame, and then the tiles, which have one size.
std::vector<Box> parts_of(Size frame, TileGrid grid);

struct Sighting {
  Detection detection;
  Box part;      // of the frame, in which it was seen
  bool is_cut;   // it reaches an edge of that part which is not the frame's
  bool is_weak;  // it is under the threshold
};

// Each object once, best first. Weak sightings add objects, but change none of the others'.
std::vector<Detection> merge_sightings(std::vector<Sighting> sightings);

}  // namespace cudavision
