// From a model's scores to its best classes.
#pragma once

#include <span>
#include <vector>

#include "classify/card.h"
#include "common/boxes.h"

namespace cudavision {

// Best first: at most `count`, and none below `threshold`. Throws on a score that is not a number.
std::vector<RankedClass> best_classes(std::span<const float> scores, const Card& card, int count,
                                      double threshold);

}  // namespace cudavision
