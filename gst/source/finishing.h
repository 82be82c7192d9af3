// From whatever a decoder gives to upright frames in the memory that downstream wants. Each part
// passes a frame on untouched where it has nothing to do.
#pragma once

#include <gst/gst.h>

#include <vector>

namespace cudavision {

// These add parts to the bin, and to the end of `chain`, which is still to be linked.
void add_finishing(GstElement* bin, bool on_gpu, std::vector<GstElement*>& chain);

// Puts a transparent photo on white, as `cudavision train` does.
void add_flattening(GstElement* bin, std::vector<GstElement*>& chain);

}  // namespace cudavision
