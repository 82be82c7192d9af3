// Takes the place of the .cu files in a build for no GPU, whose elements then choose the CPU.
#include <driver_types.h>

#include <stdexcept>

#include "convolve/convolve.h"
#include "detect/detect.h"
#include "draw/draw.h"
#include "gray/gray.h"
#include "jfif/jfif.h"
#include "mask/passes.h"
#include "planes/planes.h"
#include "preprocess/plan.h"
#include "remap/remap.h"
#include "rgb/rgb.h"
#include "tensor/chain.h"
#include "tensor/convert.h"
#include "tensor/per_pixel.h"
#include "tensor/stack.h"

namespace cudavision::cuda {
namespace {

[[noreturn]] void refuse() {
  throw std::runtime_error(
      "This cudavision was built for no GPU. Build it again with -Dgpu_archs.");
}

}  // namespace

// NOLINTBEGIN(readability-named-parameter)
// NOLINTNEXTLINE(misc-use-internal-linkage): for the kernels of other plugins
void check(cudaError_t, const char*) { refuse(); }
// NOLINTNEXTLINE(misc-use-internal-linkage): the same
bool can_overlap() { refuse(); }
// NOLINTNEXTLINE(misc-use-internal-linkage): the same
int multiprocessor_count() { refuse(); }
void check_device() { refuse(); }
void blur_plane(const Plane&, const Plane&, const PlaneBlur&, Queue) { refuse(); }
void blur_planes(std::span<const PlaneToBlur>, CudaStream) { refuse(); }
void convert(const Conversion&, CudaStream) { refuse(); }
void convolve(const Image&, const Image&, const Convolution&, const std::uint8_t*, std::uint8_t*,
              CudaStream) {
  refuse();
}
void copy_plane(const Plane&, const Plane&, Queue) { refuse(); }
void draw(const Image&, const Image&, const TiledShapes&, const std::uint8_t*, CudaStream) {
  refuse();
}
void equalize(const Image&, const Image&, const HisteqParams&, std::uint8_t*, CudaStream) {
  refuse();
}
void equalize_luma(const Image&, const Image&, const HisteqParams&, std::uint8_t*, CudaStream) {
  refuse();
}
void fill_plane(const Plane&, int, Queue) { refuse(); }
void fill_region(const Image&, const Image&, const RegionFill&, CudaStream) { refuse(); }
void gray_rgb(const Image&, const Image&, CudaStream) { refuse(); }
void make_jfif(const JfifPlan&, CudaStream) { refuse(); }
void make_pixels(const tensor::View&, const tensor::View&, const tensor::PerPixel&, CudaStream) {
  refuse();
}
void make_rgb(const RgbPlan&, CudaStream) { refuse(); }
void paint_mask(const MaskPlan&, std::span<const Patch>, CudaStream) { refuse(); }
void preprocess(std::span<const PreprocessPlan>, float*, CudaStream) { refuse(); }
void remap(const Image&, const Image&, const Point<float>*, Interpolation, CudaStream,
           const void*) {
  refuse();
}
void sobel_luma(const Image&, const Image&, const SobelParams&, CudaStream) { refuse(); }
void stack(std::span<const float* const>, int, const InputTensor&, CudaStream) { refuse(); }
void undistort(const Image&, const Image&, const Lens&, Interpolation, CudaStream, const void*) {
  refuse();
}
void zoom_ball(const Image&, const Image&, const ZoomBallParams&, CudaStream) { refuse(); }
void find_objects(const detect::Outputs&, std::span<const detect::Query>, detect::Found*,
                  std::uint8_t*, CudaStream) {
  refuse();
}
// NOLINTEND(readability-named-parameter)

}  // namespace cudavision::cuda
