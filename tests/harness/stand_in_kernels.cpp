// The stand-in driver's kernels: each queues its CPU form.
#include "convolve/convolve.h"
#include "draw/canvas.h"
#include "draw/draw.h"
#include "gaussian/gaussian.h"
#include "gray/gray.h"
#include "histeq/histeq.h"
#include "jfif/jfif.h"
#include "mask/passes.h"
#include "planes/planes.h"
#include "preprocess/plan.h"
#include "remap/remap.h"
#include "rgb/rgb.h"
#include "sobel/sobel.h"
#include "stand_in.h"
#include "tensor/per_pixel.h"
#include "zoomball/zoomball.h"

namespace cudavision::cuda {
namespace {

bool holds(const void* memory, const std::vector<std::byte>& bytes) {
  return !bytes.empty() &&
         std::equal(bytes.begin(), bytes.end(), static_cast<const std::byte*>(memory));
}

// The GPU's own threads, one after another, as they share little with the CPU's loop.
template <class OwnQuad>
void draw_tile(const Canvas& canvas, int x, int y, std::span<const std::uint32_t> members,
               const Shape* shapes, const std::uint8_t* glyphs) {
  for (int thread = 0; thread < Canvas::kThreads; ++thread) {
    canvas.copy(x, y, thread);
  }
  for (int thread = 0; thread < Canvas::kThreads && !members.empty(); ++thread) {
    OwnQuad quad(canvas, x, y, thread);
    for (const std::uint32_t member : members) {
      quad.paint(shapes[member], glyphs);
    }
    quad.write();
  }
}

Image from_stack(Image image, int place) {
  if (image.plane(0).stack.count() == 1) {
    return image;  // which may be packed, and place_stack() cannot place that
  }
  for (int index = 0; index < image.plane_count(); ++index) {
    const Plane plane = image.plane(index).at(place);
    image.place_stack(index, plane.data, plane.pitch, plane.sample_step, {});
  }
  return image;
}

}  // namespace

using stand_in::launch;

void check_device() {}

void copy_plane(const Plane& in, const Plane& out, Queue queue) {
  launch(queue.stream, [=] { cpu::copy_plane(in, out); });
}
void fill_plane(const Plane& out, int level, Queue queue) {
  launch(queue.stream, [=] { cpu::fill_plane(out, level); });
}
void blur_plane(const Plane& in, const Plane& out, const PlaneBlur& blur, Queue queue) {
  launch(queue.stream, [=] {
    for (int index = 0; index < in.stack.count(); ++index) {
      cpu::blur_plane(in.at(index), out.at(index), blur);
    }
  });
}
void blur_planes(std::span<const PlaneToBlur> planes, CudaStream stream) {
  for (const auto& [in, out, blur] : planes) {
    blur_plane(in, out, blur, {stream});
  }
}
void convolve(const Image& in, const Image& out, const Convolution& convolution,
              const std::uint8_t* /*table*/, std::uint8_t* /*scratch*/, CudaStream stream) {
  launch(stream, [=] {
    for (int index = 0; index < in.plane(0).stack.count(); ++index) {
      cpu::convolve(from_stack(in, index), from_stack(out, index), convolution);
    }
  });
}
void sobel_luma(const Image& in, const Image& out, const SobelParams& params, CudaStream stream) {
  launch(stream, [=] { cpu::sobel_luma(in, out, params); });
}
void gray_rgb(const Image& in, const Image& out, CudaStream stream) {
  launch(stream, [=] { cpu::gray_rgb(in, out); });
}
void equalize(const Image& in, const Image& out, const HisteqParams& params, std::uint8_t* scratch,
              CudaStream stream) {
  launch(stream, [=] {
    for (int index = 0; index < in.plane(0).stack.count(); ++index) {
      histeq(from_stack(in, index), from_stack(out, index), params, scratch, {});
    }
  });
}
// Bytes that were packed for something else, or have been freed, give no picture.
void undistort(const Image& in, const Image& out, const Lens& lens, Interpolation interpolation,
               CudaStream stream, const void* packed) {
  launch(stream, [=] {
    if (packed == nullptr || holds(packed, pack_lens(lens, in, interpolation))) {
      cpu::undistort(in, out, lens, interpolation);
    }
  });
}
void remap(const Image& in, const Image& out, const Point<float>* map, Interpolation interpolation,
           CudaStream stream, const void* packed) {
  launch(stream, [=] {
    if (packed == nullptr || holds(packed, pack_map(map, in, interpolation))) {
      cpu::remap(in, out, map, interpolation);
    }
  });
}
void paint_mask(const MaskPlan& plan, std::span<const Patch> patches, CudaStream stream) {
  launch(stream,
         [=, kept = std::vector(patches.begin(), patches.end())] { cpu::paint_mask(plan, kept); });
}
void draw(const Image& in, const Image& out, const TiledShapes& tiled, const std::uint8_t* glyphs,
          CudaStream stream) {
  launch(stream, [=] {
    const Canvas canvas(in, out);
    const int columns = divide_up(in.width(), kShapeTileSide);
    with_quad(in.format(), [&]<class OwnQuad>() {
      for (int tile = 0; tile < columns * divide_up(in.height(), kShapeTileSide); ++tile) {
        draw_tile<OwnQuad>(
            canvas, tile % columns, tile / columns,
            {tiled.members + tiled.starts[tile], tiled.members + tiled.starts[tile + 1]},
            tiled.shapes, glyphs);
      }
    });
  });
}
void zoom_ball(const Image& in, const Image& out, const ZoomBallParams& params, CudaStream stream) {
  launch(stream, [=] { cpu::zoom_ball(in, out, params); });
}
void make_jfif(const JfifPlan& plan, CudaStream stream) {
  launch(stream, [=] { cpu::make_jfif(plan); });
}
void make_rgb(const RgbPlan& plan, CudaStream stream) {
  launch(stream, [=] { cpu::make_rgb(plan); });
}
void make_pixels(const tensor::View& in, const tensor::View& out, const tensor::PerPixel& function,
                 CudaStream stream) {
  launch(stream, [=] { cpu::make_pixels(in, out, function); });
}
void preprocess(std::span<const PreprocessPlan> plans, float* tensor, CudaStream stream) {
  launch(stream,
         [=, kept = std::vector(plans.begin(), plans.end())] { cpu::preprocess(kept, tensor); });
}

}  // namespace cudavision::cuda
