// Histogram equalisation of the luma, over the whole frame or by tiles (CLAHE). Colours and alpha
// are kept.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/executor.h"
#include "core/image.h"

namespace cudavision {

inline constexpr int kMaxHisteqTiles = 64;
inline constexpr double kMaxClipLimit = 1000;

enum class HisteqMethod : std::uint8_t { kGlobal, kClahe };

struct HisteqParams {
  HisteqMethod method = HisteqMethod::kGlobal;
  double clip_limit = 2;  // times the count of an even histogram; 0 does not clip
  int tiles = 8;          // along each side
  double smoothing = 0;   // the share, 0..1, that the previous call's curves keep
};

// Throws std::invalid_argument for more tiles than the format's depth allows.
std::size_t histeq_scratch_bytes(const Image& shape, const HisteqParams& params);

// `scratch` is in the executor's memory, all zero before its first use, and for one stream, depth
// and number of tiles. Each call leaves it ready for the next, with the curves that it used.
void histeq(const Image& in, const Image& out, const HisteqParams& params, std::uint8_t* scratch,
            const Executor& executor);

// equalize_luma writes the planes of the luma only.
namespace cpu {
void equalize_luma(const Image& in, const Image& out, const HisteqParams& params,
                   std::uint8_t* scratch);
}
namespace cuda {
void equalize_luma(const Image& in, const Image& out, const HisteqParams& params,
                   std::uint8_t* scratch, CudaStream stream);
// This copies the chroma too, in the same launch.
void equalize(const Image& in, const Image& out, const HisteqParams& params, std::uint8_t* scratch,
              CudaStream stream);
}  // namespace cuda

}  // namespace cudavision
