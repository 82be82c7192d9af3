// What a classifier's outputs mean. A record is all of an input's scores.
#pragma once

#include "infer/shared_model.h"
#include "meta/scene.h"

namespace cudavision {

// The defaults of cudaclassify's properties.
CardProperties usual_classifier();

const Task& classify_task();

// At most `count`, and none below `threshold`. Throws if the scores are not finite.
Ranking best_classes(std::span<const float> scores, const SharedModel& model, int count,
                     double threshold);

}  // namespace cudavision
