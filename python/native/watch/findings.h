// What Python is told of a frame's Scene. It is read on the stream's thread, without the GIL.
#pragma once

#include "meta/scene.h"

namespace cudavision {

struct Findings {
  // One classifier's after another's, and of each the best first.
  using Classes = std::vector<RankedClass>;

  Findings() = default;
  explicit Findings(const Scene& scene);

  Classes classes;  // of the whole frame
  std::vector<std::pair<Detection, Classes>> objects;
  std::vector<std::pair<Zone, Classes>> zones;
};

}  // namespace cudavision
