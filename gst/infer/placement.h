// Where a picture lies in a detector's input, and how large that input is.
#pragma once

#include "core/geometry.h"
#include "readers/card.h"

namespace cudavision {

// The card's own size, unless the model takes any.
Size input_size_for(const Card& card, Size picture);

// A cropped picture overhangs the input.
Box place(const Card& card, Size picture, Size input);

}  // namespace cudavision
