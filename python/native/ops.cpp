// The CPU and CUDA forms of torch.ops.cudavision. ops.py has their schemas.
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty.h>
#include <torch/library.h>

#include "tensor/chain.h"
#include "tensor/options.h"
#include "views.h"

namespace cudavision {
namespace {

using at::Tensor;
using tensor::View;

int to_int(std::int64_t value, const char* name) {
  TORCH_CHECK_VALUE(value >= INT32_MIN && value <= INT32_MAX, name, " is ", value,
                    ", which is out of range.");
  return static_cast<int>(value);
}

std::array<double, 3> three_of(at::ArrayRef<double> values, const char* name) {
  TORCH_CHECK_VALUE(values.size() == 3, "Expected three numbers for ", name, ", but got ",
                    values.size(), ".");
  return {values[0], values[1], values[2]};
}

Tensor empty_like(const Tensor& image, bool interleaved) {
  if (!interleaved) {
    return at::empty(image.sizes(), image.options());
  }
  at::DimVector sizes(image.sizes());
  std::rotate(sizes.end() - 3, sizes.end() - 2, sizes.end());
  return at::empty(sizes, image.options()).movedim(-1, -3);
}

// The kernels have no format for bytes in four planes.
Tensor readable(const Tensor& image) {
  const bool is_four_planes =
      image.scalar_type() == at::kByte && image.size(-3) == 4 && !is_interleaved(image);
  return is_four_planes ? empty_like(image, true).copy_(image) : within_reach(image);
}

// PyTorch's allocator keeps it safe for the work that the current stream has been given.
Tensor scratch_beside(const Tensor& image, std::size_t bytes) {
  return at::empty({static_cast<std::int64_t>(bytes)}, image.options().dtype(at::kByte));
}

// Calls filter(in, out, executor).
template <class Filter>
Tensor filtered(const Tensor& image, const Filter& filter) {
  check_image(image);
  const OnDeviceOf device(image);
  const Tensor in = readable(image);
  const Tensor out = empty_like(in, is_interleaved(in));
  filter(view_of(in), view_of(out), device.executor);
  return is_interleaved(in) == is_interleaved(image)
             ? out
             : empty_like(image, is_interleaved(image)).copy_(out);
}

template <class Params>
Tensor filtered(const Tensor& image,
                void (*filter)(const View&, const View&, const Params&, const Executor&),
                const Params& params) {
  return filtered(image, [&](const View& in, const View& out, const Executor& executor) {
    filter(in, out, params, executor);
  });
}

Tensor gray_op(const Tensor& image) { return filtered(image, tensor::gray); }

Tensor gaussian_op(const Tensor& image, double sigma, std::int64_t size, std::string_view border) {
  return filtered(image, tensor::gaussian,
                  {sigma, to_int(size, "size"), choice_named<Border>("border", border)});
}

Tensor sobel_op(const Tensor& image, std::string_view output, double scale) {
  return filtered(image, tensor::sobel, {choice_named<SobelOutput>("output", output), scale});
}

Tensor equalized(const Tensor& image, const HisteqParams& params) {
  return filtered(image, [&](const View& in, const View& out, const Executor& executor) {
    const Tensor scratch = scratch_beside(image, tensor::histeq_scratch_bytes(in, params));
    tensor::histeq(in, out, params, scratch.data_ptr<std::uint8_t>(), executor);
  });
}

Tensor histeq_op(const Tensor& image) { return equalized(image, {}); }

Tensor clahe_op(const Tensor& image, double clip_limit, std::int64_t tiles) {
  return equalized(image, {HisteqMethod::kClahe, clip_limit, to_int(tiles, "tiles")});
}

Tensor zoom_ball_op(const Tensor& image, double zoom, double radius, double center_x,
                    double center_y, std::string_view interpolation) {
  return filtered(image, tensor::zoom_ball,
                  {zoom, radius, center_x, center_y,
                   choice_named<Interpolation>("interpolation", interpolation)});
}

Tensor remap_op(const Tensor& image, const Tensor& map, std::string_view interpolation) {
  return filtered(image, [&](const View& in, const View& out, const Executor& executor) {
    check_same_device(image, map, "the map");
    TORCH_CHECK_TYPE(map.scalar_type() == at::kFloat, "Expected a map of float32, but got ",
                     c10::getDtypeNames(map.scalar_type()).first, ".");
    TORCH_CHECK_VALUE(map.sizes() == at::IntArrayRef({in.height, in.width, 2}),
                      "Expected a map of [", in.height, ", ", in.width,
                      ", 2], with the x and y of each pixel's source, but got ", map.sizes(), ".");
    const bool is_aligned =
        reinterpret_cast<std::uintptr_t>(map.const_data_ptr()) % alignof(Point<float>) == 0;
    const Tensor points = is_aligned ? map.contiguous() : map.clone(at::MemoryFormat::Contiguous);
    tensor::remap(in, out, static_cast<const Point<float>*>(points.const_data_ptr()),
                  choice_named<Interpolation>("interpolation", interpolation), executor);
  });
}

Tensor region_for(const View& in, const Tensor& region) {
  const at::ScalarType type = region.scalar_type();
  TORCH_CHECK_TYPE(
      type == at::kBool || type == at::kByte || type == at::kHalf || type == at::kFloat,
      "Expected a region of bool, uint8, float16 or float32, but got ",
      c10::getDtypeNames(type).first, ".");
  const std::int64_t rank = region.dim();
  TORCH_CHECK_VALUE(rank >= 2 && rank <= 4 && region.size(-2) == in.height &&
                        region.size(-1) == in.width && (rank < 3 || region.size(-3) == 1) &&
                        (rank < 4 || region.size(0) == 1 || region.size(0) == in.frames),
                    "Expected a region of [H,W], [1,H,W] or [N,1,H,W] with N=", in.frames,
                    ", H=", in.height, " and W=", in.width, ", but got ", region.sizes(), ".");
  const Tensor usable = region.is_floating_point() && !in.is_real()
                            ? region.to(at::kFloat).clamp(0, 1).mul_(255).round_().to(at::kByte)
                            : within_reach(region);
  return usable.expand({in.frames, 1, in.height, in.width});
}

Tensor mask_op(const Tensor& image, const Tensor& region, std::string_view cover,
               at::ArrayRef<double> color) {
  return filtered(image, [&](const View& in, const View& out, const Executor& executor) {
    check_same_device(image, region, "the region");
    const Tensor each = region_for(in, region);
    tensor::mask(in, out,
                 {.cover = choice_named<Cover>("cover", cover), .color = three_of(color, "color")},
                 {view_of(each), each.scalar_type() == at::kByte ? 255.F : 1.F}, executor);
  });
}

Tensor resize_op(at::TensorList images, std::int64_t width, std::int64_t height,
                 std::string_view resize, double crop_fraction, std::string_view interpolation) {
  const PreprocessParams params = tensor::without_normalization(
      {to_int(width, "width"), to_int(height, "height"), choice_named<Resize>("resize", resize),
       crop_fraction, choice_named<ResizeFilter>("interpolation", interpolation)});
  validate(params);
  std::vector<Tensor> kept;
  std::vector<Image> frames;
  for (const Tensor& image : images) {
    TORCH_CHECK_TYPE(image.scalar_type() == at::kByte,
                     "Expected images of uint8, as a video's frames are, but got ",
                     c10::getDtypeNames(image.scalar_type()).first, ".");
    check_image(image);
    check_same_device(images[0], image, "each further image");
    const View all = view_of(kept.emplace_back(readable(image)));
    for (int frame = 0; frame < all.frames; ++frame) {
      frames.push_back(all.part(frame, 1).in_color());
    }
  }
  const OnDeviceOf device(images.at(0));
  Tensor out =
      at::empty({std::ssize(frames), 3, height, width}, images[0].options().dtype(at::kFloat));
  preprocess(frames, out.data_ptr<float>(), params, device.executor);
  return out;
}

Tensor filter_and_normalize_op(const Tensor& image, std::string_view filters,
                               at::ArrayRef<double> mean, at::ArrayRef<double> std) {
  const tensor::Chain chain = tensor::parse_chain(filters);
  const PreprocessParams params{.mean = three_of(mean, "mean"), .std = three_of(std, "std")};
  validate(params);
  check_image(image);
  TORCH_CHECK_TYPE(image.scalar_type() == at::kFloat && image.size(-3) == 3,
                   "Expected three channels of float32, as `resize` gives them.");
  return filtered(
      image.contiguous(), [&](const View& in, const View& out, const Executor& executor) {
        const Tensor scratch = scratch_beside(image, tensor::chain_scratch_bytes(in, chain));
        tensor::filter_and_normalize(in, out, chain, params, scratch.data_ptr<std::uint8_t>(),
                                     executor);
      });
}

// Gradients are in Python, and a call through there takes as long as a 4K frame does on a GPU. So
// only the calls that need a gradient go there.
void skip_needless_autograd(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                            torch::jit::Stack* stack) {
  bool needs_gradient = false;
  for (const c10::IValue& value : torch::jit::last(*stack, op.schema().arguments().size())) {
    if (value.isTensor()) {
      TORCH_CHECK_NOT_IMPLEMENTED(!value.toTensor()._fw_grad(0).defined(), op.schema().name(),
                                  " has no forward-mode gradient. Use backward().");
      needs_gradient = needs_gradient || value.toTensor().requires_grad();
    }
  }
  if (needs_gradient) {
    // Python's kernel is still the one for this key.
    op.redispatchBoxed((keys & c10::after_autograd_keyset).add(c10::DispatchKey::AutogradOther),
                       stack);
    return;
  }
  const at::AutoDispatchBelowADInplaceOrView below;
  op.redispatchBoxed(keys & c10::after_ADInplaceOrView_keyset, stack);
}

void implement_autograd(torch::Library& library) {
  for (const char* name : {"gray", "gaussian", "sobel", "histeq", "clahe", "zoom_ball", "remap",
                           "mask", "filter_and_normalize"}) {
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<skip_needless_autograd>());
  }
}

void implement(torch::Library& library) {
  library.impl("gray", gray_op);
  library.impl("gaussian", gaussian_op);
  library.impl("sobel", sobel_op);
  library.impl("histeq", histeq_op);
  library.impl("clahe", clahe_op);
  library.impl("zoom_ball", zoom_ball_op);
  library.impl("remap", remap_op);
  library.impl("mask", mask_op);
  library.impl("resize", resize_op);
  library.impl("filter_and_normalize", filter_and_normalize_op);
}

}  // namespace

TORCH_LIBRARY_IMPL(cudavision, CPU, library) { implement(library); }
TORCH_LIBRARY_IMPL(cudavision, CUDA, library) { implement(library); }
TORCH_LIBRARY_IMPL(cudavision, AutogradCPU, library) { implement_autograd(library); }
TORCH_LIBRARY_IMPL(cudavision, AutogradCUDA, library) { implement_autograd(library); }

}  // namespace cudavision
