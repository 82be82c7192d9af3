// The frames that are timed, packed as Image::packed_at lays them out.
#pragma once

#include <string>

#include "arena.h"
#include "core/image.h"

namespace cudavision::bench {

Bytes noise_frame(const Image& shape);
Bytes flat_frame(const Image& shape);
// Repeats the picture of a binary PPM file without comments.
Bytes photo_frame(const Image& shape, const std::string& path);

}  // namespace cudavision::bench
