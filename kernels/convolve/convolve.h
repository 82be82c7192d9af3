// Correlation of each colour channel with any weights, as OpenCV's filter2D does it. Alpha is kept.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "convolve/gamut.h"
#include "convolve/gpu_plan.h"
#include "convolve/weights.h"
#include "core/border.h"
#include "core/executor.h"
#include "core/image.h"

namespace cudavision {

struct ConvolveParams {
  bool normalize = false;  // divides the weights by their sum
  double offset = 0;       // is added to R, G and B, where white is 1
  Border border = Border::kReplicate;
};

namespace cpu {
struct Spectrum;

// What the CPU's FFT keeps from frame to frame. Copies of a plan share it.
struct LastSpectrum {
  std::mutex mutex;
  std::shared_ptr<const Spectrum> spectrum;
};
}  // namespace cpu

// A sample becomes its weighted sum plus `bias`, held between `low` and `high`.
struct PlaneConvolution {
  Weights weights;                   // with odd sides
  std::vector<SeparableTerm> terms;  // the same within `tolerance`, if few enough terms do
  double tolerance = 0;              // what a method's errors in the weights may add up to
  double bias = 0;
  float low = 0;
  float high = 0;
  std::shared_ptr<cpu::LastSpectrum> last_spectrum = std::make_shared<cpu::LastSpectrum>();
};

// What is worked out once for some weights and a format. It holds for frames of any size.
struct Convolution {
  std::vector<PlaneConvolution> planes;
  Border border = Border::kReplicate;
  SampleKind samples = SampleKind::kLevels;
  // For YUV whose results can be no colour at all. It takes the place of `low` and `high`.
  std::optional<Gamut> gamut;
  std::vector<GpuPlan> on_gpu;
};

// Floating-point samples are not clamped. Throws std::invalid_argument, naming the cause.
Convolution plan_convolution(const Weights& weights, const ConvolveParams& params,
                             const Image& shape, SampleKind samples = SampleKind::kLevels);

// The weights as the GPU's method reads them. Some methods need none.
std::vector<std::byte> gpu_table(const Convolution& convolution, const Image& shape);
std::size_t convolve_scratch_bytes(const Convolution& convolution, const Image& shape,
                                   const Executor& executor);

// On a GPU, `table` is gpu_table() in device memory. `scratch` may hold anything.
void convolve(const Image& in, const Image& out, const Convolution& convolution,
              const std::uint8_t* table, std::uint8_t* scratch, const Executor& executor);

namespace cpu {
void convolve(const Image& in, const Image& out, const Convolution& convolution);
}
namespace cuda {
void convolve(const Image& in, const Image& out, const Convolution& convolution,
              const std::uint8_t* table, std::uint8_t* scratch, CudaStream stream);
}

}  // namespace cudavision
