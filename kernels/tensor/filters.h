// The filters on tensors. Bytes go through the elements' own kernels. Floating-point samples have
// white at 1, and are not rounded to levels.
//
// The output has the input's shape and kind, is interleaved just if that is, and does not overlap
// it. Bytes with four channels must be interleaved. All throw std::invalid_argument for a setting
// that is out of range.
#pragma once

#include <functional>

#include "convolve/convolve.h"
#include "gaussian/gaussian.h"
#include "histeq/histeq.h"
#include "mask/mask.h"
#include "sobel/sobel.h"
#include "tensor/view.h"
#include "zoomball/zoomball.h"

namespace cudavision::tensor {

void gray(const View& in, const View& out, const Executor& executor);
void gaussian(const View& in, const View& out, const GaussianParams& params,
              const Executor& executor);
void sobel(const View& in, const View& out, const SobelParams& params, const Executor& executor);
void zoom_ball(const View& in, const View& out, const ZoomBallParams& params,
               const Executor& executor);
void remap(const View& in, const View& out, const Point<float>* map, Interpolation interpolation,
           const Executor& executor);

// Gives gpu_table() of its arguments in device memory. It is called only for a GPU.
using TableFor = std::function<const std::uint8_t*(const Convolution&, const Image& shape)>;

// The convolution is planned for in.in_layers() and in.kind.
void convolve(const View& in, const View& out, const Convolution& convolution,
              const TableFor& table_for, const Executor& executor);

// `scratch` may hold anything. Each frame has its own curves, and nothing is smoothed over time.
std::size_t histeq_scratch_bytes(const View& shape, const HisteqParams& params);
void histeq(const View& in, const View& out, const HisteqParams& params, std::uint8_t* scratch,
            const Executor& executor);

struct Region {
  View view;   // one channel for each frame; bytes, if the picture is
  float full;  // its value where it is whole
};

// Fills, whatever the mode.
void mask(const View& in, const View& out, const MaskParams& params, const Region& region,
          const Executor& executor);

// For floating-point samples. The output may be the input.
void normalize(const View& in, const View& out, const std::array<double, 3>& mean,
               const std::array<double, 3>& std, const Executor& executor);

}  // namespace cudavision::tensor
