#pragma once

#include "infer/inference.h"

namespace cudavision {

// What the records say, in the frame's pixels and best first: `detections` and `weak`, which are at
// most `most` together. The first subject is the whole frame. Throws if the model's outputs were
// not a detector's.
DetectorResults detections_in(const InferredFrame& frame, std::size_t most);

}  // namespace cudavision
