// Copies a frame, with shapes drawn on it. `glyphs` holds the covers of the texts.
#pragma once

#include <span>

#include "core/executor.h"
#include "core/image.h"
#include "draw/shape.h"
#include "draw/tiles.h"

namespace cudavision {

namespace cpu {
void draw(const Image& in, const Image& out, std::span<const Shape> shapes,
          const std::uint8_t* glyphs);
}

namespace cuda {
// One launch, whatever the format and the shapes.
void draw(const Image& in, const Image& out, const TiledShapes& tiled, const std::uint8_t* glyphs,
          CudaStream stream);
}  // namespace cuda

}  // namespace cudavision
