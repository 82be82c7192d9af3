#pragma once

#include "infer/task.h"

namespace cudavision {

// A card holds over all else. Without one, a size that the file insists on comes first, then the
// properties, the file's metadata, and what the family's makers use.
Description describe_detector(const Evidence& model, const CardProperties& properties);

}  // namespace cudavision
