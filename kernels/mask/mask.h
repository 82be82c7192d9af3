// Hides what lies outside a region, or inside it. Alpha is kept.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "core/executor.h"
#include "core/geometry.h"
#include "core/image.h"

namespace cudavision {

inline constexpr int kMaxMaskCells = 32;
// Zones and boxes together. From this many on, more is hidden, never less: the smallest are joined
// into one where the inside is covered, and left out where the outside is.
inline constexpr int kMaxMaskBoxes = 512;

enum class Cover : std::uint8_t { kOutside, kInside };
enum class MaskMode : std::uint8_t { kFill, kBlur, kPixelate };

struct MaskParams {
  Cover cover = Cover::kOutside;
  MaskMode mode = MaskMode::kFill;
  std::array<double, 3> color{};  // R, G and B in 0..1
  // Blur and pixelate keep only the means of a grid with this many cells along the longer side of
  // each zone or box, or of the frame where the outside is covered.
  int cells = 6;
};

// A stencil tells for every sample of a frame how much of it is hidden. make_stencil() writes
// stencil_bytes() of host memory from `region`, which has a byte a pixel and no padding: 255
// inside, 0 outside. A chroma sample is as hidden as the most hidden of its pixels.
std::size_t stencil_bytes(const Image& shape);
void make_stencil(std::span<const std::uint8_t> region, const Image& shape, Cover cover,
                  std::span<std::uint8_t> stencil);

// The union of a stencil and of boxes. Either may be absent.
struct MaskRegion {
  const std::uint8_t* stencil = nullptr;  // in the executor's memory
  std::span<const Box> zones;             // the bounds of the separate parts of its region
  std::span<const Box> boxes;             // may overhang the frame
};

// Of `scratch`, which is in the executor's memory, and all zero before its first use.
std::size_t mask_scratch_bytes(const MaskParams& params);

void mask(const Image& in, const Image& out, const MaskParams& params, const MaskRegion& region,
          std::uint8_t* scratch, const Executor& executor);

}  // namespace cudavision
