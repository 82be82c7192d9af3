// The `interpolation` property. GObject keeps one list of choices for all elements that have it.
#pragma once

#include "common/property.h"
#include "gather/gather.h"

namespace cudavision {

template <class Settings>
void declare_interpolation(Properties<Settings>& table) {
  table.choice("interpolation", &Settings::interpolation, "GstCudaVisionInterpolation",
               {{Interpolation::kLinear, "linear", "Blend the four nearest pixels"},
                {Interpolation::kNearest, "nearest", "Read a single pixel"}},
               "How a position between pixels is read");
}

}  // namespace cudavision
