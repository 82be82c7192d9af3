// JPEG files from libjpeg.
#pragma once

#include <string>

#include "jfif/jfif.h"

namespace cudavision {

std::string compress_on_cpu(const JfifPicture& picture, int quality);

}  // namespace cudavision
