// The luma as a grey picture, in the input's format. Alpha is kept.
#pragma once

#include "core/executor.h"
#include "core/image.h"

namespace cudavision {

namespace cpu {
void gray_rgb(const Image& in, const Image& out);
}
namespace cuda {
void gray_rgb(const Image& in, const Image& out, CudaStream stream);
}

void gray(const Image& in, const Image& out, const Executor& executor);

}  // namespace cudavision
