// The region that an image marks, in any of the ways that editors and labelling tools mark one.
#pragma once

#include "readers/user_file.h"
#include "regions/bitmap.h"

namespace cudavision {

Bitmap read_mask_image(const UserFile& file);

}  // namespace cudavision
