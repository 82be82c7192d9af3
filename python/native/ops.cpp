// The CPU and CUDA forms of torch.ops.cudavision. ops.py has their schemas.
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <torch/library.h>

#include "tensor/chain.h"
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

using Arguments = at::ArrayRef<c10::IValue>;  // an operation's, of which the first is the image

// Takes each argument that has the name of one of the filter's options into its parameters.
template <class Params, Tensor (*kOperation)(Arguments, Params)>
void call_with_options(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const std::vector<c10::Argument>& declared = op.schema().arguments();
  const Arguments arguments = torch::jit::last(*stack, declared.size());
  Params params;
  for (const Option& option : options_of<Params>()) {
    const auto found = std::ranges::find_if(
        declared, [&](const c10::Argument& each) { return option.is_called(each.name()); });
    if (found == declared.end()) {
      continue;
    }
    const c10::IValue& value = arguments[found - declared.begin()];
    value.isString() ? option.set_from_text(&params, value.toStringView())
    : value.isBool() ? option.set(&params, value.toBool() ? 1 : 0)
                     : option.set(&params, value.isInt() ? to_int(value.toInt(), option.name)
                                                         : value.toDouble());
  }
  Tensor result = kOperation(arguments, params);
  torch::jit::drop(*stack, declared.size());
  stack->emplace_back(std::move(result));
}

template <class Params, Tensor (*kOperation)(Arguments, Params)>
torch::CppFunction with_options() {
  return torch::CppFunction::makeFromBoxedFunction<call_with_options<Params, kOperation>>();
}

template <class Params, void (*kFilter)(const View&, const View&, const Params&, const Executor&)>
Tensor plain_op(Arguments arguments, Params params) {
  return filtered(arguments[0].toTensor(),
                  [&](const View& in, const View& out, const Executor& executor) {
                    kFilter(in, out, params, executor);
                  });
}

// For a filter that needs nothing but its options.
template <class Params, void (*kFilter)(const View&, const View&, const Params&, const Executor&)>
torch::CppFunction plain() {
  return with_options<Params, plain_op<Params, kFilter>>();
}

Tensor gray_op(const Tensor& image) { return filtered(image, tensor::gray); }

template <HisteqMethod kMethod>
Tensor histeq_op(Arguments arguments, HisteqParams params) {
  const Tensor& image = arguments[0].toTensor();
  params.method = kMethod;
  return filtered(image, [&](const View& in, const View& out, const Executor& executor) {
    const Tensor scratch = scratch_beside(image, tensor::histeq_scratch_bytes(in, params));
    tensor::histeq(in, out, params, scratch.data_ptr<std::uint8_t>(), executor);
  });
}

Tensor remap_op(Arguments arguments, RemapParams params) {
  const Tensor& image = arguments[0].toTensor();
  const Tensor& map = arguments[1].toTensor();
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
                  params.interpolation, executor);
  });
}

// Sends each table to the image's GPU through pinned memory, which does not wait for the stream.
tensor::TableFor tables_beside(const Tensor& image) {
  return [device = image.device(), sent = Tensor()](
             const Convolution& convolution, const Image& shape) mutable -> const std::uint8_t* {
    const std::vector<std::byte> table = gpu_table(convolution, shape);
    if (table.empty()) {
      return nullptr;
    }
    // A CUDA graph would copy from the pinned memory again, when that holds something else.
    try {
      std::ignore = c10::impl::VirtualGuardImpl(device.type()).getStream(device).query();
    } catch (const c10::Error& error) {
      TORCH_CHECK(false, "A CUDA graph can capture convolve only for uint8 and up to 5x5 weights. ",
                  error.what_without_backtrace());
    }
    const Tensor pinned =
        at::empty({std::ssize(table)}, at::TensorOptions(at::kByte).pinned_memory(true));
    std::ranges::copy(table, static_cast<std::byte*>(pinned.data_ptr()));
    sent = pinned.to(device, at::kByte, /*non_blocking=*/true);
    return sent.const_data_ptr<std::uint8_t>();
  };
}

Weights weights_in(const Tensor& kernel) {
  TORCH_CHECK_TYPE(!kernel.is_complex(), "Expected a kernel of real numbers, but got ",
                   c10::getDtypeNames(kernel.scalar_type()).first, ".");
  TORCH_CHECK_VALUE(kernel.dim() == 1 || kernel.dim() == 2,
                    "Expected a kernel with one or two dimensions, but got ", kernel.sizes(),
                    ". All channels get the same weights.");
  const std::int64_t height = kernel.dim() == 2 ? kernel.size(0) : 1;
  check_weights_size(kernel.size(-1), height);
  const Tensor values = kernel.to(at::kCPU, at::kDouble).contiguous();
  const auto* first = values.const_data_ptr<double>();
  return {static_cast<int>(kernel.size(-1)), static_cast<int>(height),
          std::vector(first, first + values.numel())};
}

Tensor convolve_op(Arguments arguments, ConvolveParams params) {
  const Tensor& image = arguments[0].toTensor();
  const Weights weights = weights_in(arguments[1].toTensor());
  return filtered(image, [&](const View& in, const View& out, const Executor& executor) {
    tensor::convolve(in, out, plan_convolution(weights, params, in.in_layers(), in.kind),
                     tables_beside(image), executor);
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

Tensor mask_op(Arguments arguments, MaskParams params) {
  const Tensor& image = arguments[0].toTensor();
  const Tensor& region = arguments[1].toTensor();
  params.color = three_of(arguments.back().toDoubleVector(), "color");
  return filtered(image, [&](const View& in, const View& out, const Executor& executor) {
    check_same_device(image, region, "the region");
    const Tensor each = region_for(in, region);
    tensor::mask(in, out, params, {view_of(each), each.scalar_type() == at::kByte ? 255.F : 1.F},
                 executor);
  });
}

Tensor resize_op(at::TensorList images, std::int64_t width, std::int64_t height,
                 std::string_view resize, double crop_fraction, std::string_view interpolation) {
  const PreprocessParams params = tensor::without_normalization(
      {to_int(width, "width"), to_int(height, "height"),
       static_cast<Resize>(resize_choices().value_named("resize", resize)), crop_fraction,
       static_cast<ResizeFilter>(
           resize_filter_choices().value_named("interpolation", interpolation))});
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
                                     executor, tables_beside(image));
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
                           "mask", "convolve", "filter_and_normalize"}) {
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<skip_needless_autograd>());
  }
}

void implement(torch::Library& library) {
  library.impl("gray", gray_op);
  library.impl("gaussian", plain<GaussianParams, tensor::gaussian>());
  library.impl("sobel", plain<SobelParams, tensor::sobel>());
  library.impl("histeq", with_options<HisteqParams, histeq_op<HisteqMethod::kGlobal>>());
  library.impl("clahe", with_options<HisteqParams, histeq_op<HisteqMethod::kClahe>>());
  library.impl("zoom_ball", plain<ZoomBallParams, tensor::zoom_ball>());
  library.impl("remap", with_options<RemapParams, remap_op>());
  library.impl("mask", with_options<MaskParams, mask_op>());
  library.impl("convolve", with_options<ConvolveParams, convolve_op>());
  library.impl("resize", resize_op);
  library.impl("filter_and_normalize", filter_and_normalize_op);
}

}  // namespace

TORCH_LIBRARY_IMPL(cudavision, CPU, library) { implement(library); }
TORCH_LIBRARY_IMPL(cudavision, CUDA, library) { implement(library); }
TORCH_LIBRARY_IMPL(cudavision, AutogradCPU, library) { implement_autograd(library); }
TORCH_LIBRARY_IMPL(cudavision, AutogradCUDA, library) { implement_autograd(library); }

}  // namespace cudavision
