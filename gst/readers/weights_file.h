// A convolution's weights from a user's file.
#pragma once

#include "convolve/weights.h"
#include "readers/user_file.h"

namespace cudavision {

// The content tells whether it is a .npy file or text. Throws a FileError.
Weights read_weights(const UserFile& file);

}  // namespace cudavision
