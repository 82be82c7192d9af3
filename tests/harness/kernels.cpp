// Runs one operation on frames that the test laid out, byte for byte.
#include <cstring>

#include "convolve/convolve.h"
#include "gaussian/gaussian.h"
#include "gpu/caps.h"
#include "gray/gray.h"
#include "harness.h"
#include "histeq/histeq.h"
#include "mask/mask.h"
#include "planes/planes.h"
#include "preprocess/preprocess.h"
#include "remap/maps.h"
#include "remap/packing.h"
#include "sobel/sobel.h"
#include "zoomball/ball_guide.h"

namespace cudavision::harness {
namespace {

// Gives arrays to a kernel. On a GPU each gets an allocation of exactly its size, so that
// compute-sanitizer sees any access past it.
class Workspace {
 public:
  explicit Workspace(bool on_gpu) {
    if (on_gpu) {
      scope_.emplace(shared_context());
      executor_.stream = nullptr;
    }
  }

  [[nodiscard]] const Executor& executor() const { return executor_; }

  std::uint8_t* lend(py::array array) {
    auto* host = static_cast<std::uint8_t*>(array.mutable_data());
    Loan& loan = loans_.emplace_back(array);
    if (!scope_) {
      return host;
    }
    loan.device = driver::allocate_on_device(shared_context(), array.nbytes());
    driver::copy(host, loan.device.get(), array.nbytes(), nullptr);
    return loan.device.get();
  }

  std::uint8_t* scratch(std::size_t size, int fill = 0) {
    Bytes bytes(static_cast<py::ssize_t>(size));
    std::memset(bytes.mutable_data(), fill, size);  // unoptimised, std::fill would take far longer
    return lend(bytes);
  }

  Image image_of(const py::object& frame) {
    const MiniRef<GstCaps> caps(
        gst_caps_from_string(frame.attr("caps").cast<std::string>().c_str()));
    Image image = VideoShape(caps.get()).image;
    std::uint8_t* data = lend(frame.attr("data"));
    const auto offsets = frame.attr("offsets").cast<std::vector<std::size_t>>();
    const auto pitches = frame.attr("pitches").cast<std::vector<int>>();
    for (int index = 0; index < image.stored_count(); ++index) {
      image.place(index, data + offsets.at(index), pitches.at(index));
    }
    return image;
  }

  // Inputs come back too, so that a test can see that they are unchanged.
  void collect() {
    if (!scope_) {
      return;
    }
    for (Loan& loan : loans_) {
      driver::copy(loan.device.get(), loan.array.mutable_data(), loan.array.nbytes(), nullptr);
      driver::wait_for(nullptr);
    }
  }

 private:
  struct Loan {
    py::array array;
    driver::Memory device;
  };

  std::optional<driver::ContextScope> scope_;
  Executor executor_;
  std::vector<Loan> loans_;
};

// Reads keyword arguments that are named as the element's properties are.
class Options {
 public:
  explicit Options(py::kwargs given) : given_(std::move(given)) {}

  template <class T>
  void read(const char* name, T& value) const {
    if (given_.contains(name)) {
      value = given_[name].cast<T>();
    }
  }

  // `names` are in the enumeration's order.
  template <class Enum>
  void read(const char* name, Enum& value, const std::vector<std::string>& names) const {
    if (given_.contains(name)) {
      value = static_cast<Enum>(py::cast(names).attr("index")(given_[name]).template cast<int>());
    }
  }

 private:
  py::kwargs given_;
};

template <class Operation>
void bind_filter(py::module_& module, const char* name, Operation operation) {
  module.def(name, [=](const py::object& in, const py::object& out, bool on_gpu,
                       const py::kwargs& options) {
    Workspace workspace(on_gpu);
    operation(workspace.image_of(in), workspace.image_of(out), Options(options), workspace);
    workspace.collect();
  });
}

void run_copy(const Image& in, const Image& out, const Options& /*options*/, Workspace& workspace) {
  copy_image(in, out, workspace.executor());
}

void run_gaussian(const Image& in, const Image& out, const Options& options, Workspace& workspace) {
  GaussianParams params;
  options.read("sigma", params.sigma);
  options.read("size", params.size);
  options.read("border", params.border, {"replicate", "reflect101"});
  gaussian(in, out, params, workspace.executor());
}

void run_convolve(const Image& in, const Image& out, const Options& options, Workspace& workspace) {
  py::array_t<double, py::array::c_style | py::array::forcecast> matrix;
  ConvolveParams params;
  options.read("weights", matrix);
  options.read("normalize", params.normalize);
  options.read("offset", params.offset);
  options.read("border", params.border, {"replicate", "reflect101"});
  const Weights weights{static_cast<int>(matrix.shape(1)), static_cast<int>(matrix.shape(0)),
                        std::vector(matrix.data(), matrix.data() + matrix.size())};
  const Convolution convolution = plan_convolution(weights, params, in);

  const std::vector<std::byte> table = gpu_table(convolution, in);
  const auto* table_bytes = reinterpret_cast<const std::uint8_t*>(table.data());
  const std::size_t scratch_bytes = convolve_scratch_bytes(convolution, in, workspace.executor());
  constexpr int kNotANumber = 0xFF;
  convolve(in, out, convolution,
           table.empty() ? nullptr : workspace.lend(Bytes(std::ssize(table), table_bytes)),
           scratch_bytes == 0 ? nullptr : workspace.scratch(scratch_bytes, kNotANumber),
           workspace.executor());
}

void run_sobel(const Image& in, const Image& out, const Options& options, Workspace& workspace) {
  SobelParams params;
  options.read("output", params.output, {"magnitude", "x", "y"});
  options.read("scale", params.scale);
  sobel(in, out, params, workspace.executor());
}

void run_gray(const Image& in, const Image& out, const Options& /*options*/, Workspace& workspace) {
  gray(in, out, workspace.executor());
}

void run_histeq(const Image& in, const Image& out, const Options& options, Workspace& workspace) {
  HisteqParams params;
  options.read("method", params.method, {"global", "clahe"});
  options.read("clip_limit", params.clip_limit);
  options.read("tiles", params.tiles);
  histeq(in, out, params, workspace.scratch(histeq_scratch_bytes(in, params)),
         workspace.executor());
}

Interpolation interpolation_in(const Options& options) {
  Interpolation interpolation = Interpolation::kLinear;
  options.read("interpolation", interpolation, {"linear", "nearest"});
  return interpolation;
}

using FloatArray = py::array_t<float, py::array::c_style | py::array::forcecast>;

// A GPU gets what pack() makes, as from the element, unless the options say `packs=False`.
const void* lend_packed(const Options& options, Workspace& workspace, const auto& pack) {
  bool packs = true;
  options.read("packs", packs);
  const auto bytes = packs && workspace.executor().stream ? pack() : std::vector<std::byte>();
  const auto* first = reinterpret_cast<const std::uint8_t*>(bytes.data());
  return bytes.empty() ? nullptr : workspace.lend(Bytes(std::ssize(bytes), first));
}

std::vector<std::byte> packed_map(const Image& shape, const Options& options) {
  FloatArray map;
  options.read("map", map);
  return pack_map(reinterpret_cast<const Point<float>*>(map.data()), shape,
                  interpolation_in(options));
}

void run_remap(const Image& in, const Image& out, const Options& options, Workspace& workspace) {
  FloatArray map;
  options.read("map", map);
  remap(in, out, reinterpret_cast<Point<float>*>(workspace.lend(map)), interpolation_in(options),
        workspace.executor(),
        lend_packed(options, workspace, [&] { return packed_map(in, options); }));
}

Lens lens_in(const Options& options) {
  Lens lens;
  std::array<double, 4> intrinsics{};
  options.read("model", lens.model, {"radial-tangential", "equidistant"});
  options.read("ray_from_pixel", lens.ray_from_pixel);
  options.read("coefficients", lens.coefficients);
  options.read("intrinsics", intrinsics);
  lens.focal_length = {intrinsics[0], intrinsics[1]};
  lens.principal_point = {intrinsics[2], intrinsics[3]};
  return lens;
}

std::vector<std::byte> packed_lens(const Image& shape, const Options& options) {
  return pack_lens(lens_in(options), shape, interpolation_in(options));
}

void run_undistort(const Image& in, const Image& out, const Options& options,
                   Workspace& workspace) {
  undistort(in, out, lens_in(options), interpolation_in(options), workspace.executor(),
            lend_packed(options, workspace, [&] { return packed_lens(in, options); }));
}

// From x, y, width and height.
std::vector<Box> boxes_in(const Options& options, const char* name) {
  std::vector<std::array<int, 4>> given;
  options.read(name, given);
  std::vector<Box> boxes(given.size());
  std::ranges::transform(given, boxes.begin(), [](const std::array<int, 4>& box) {
    return Box{box[0], box[1], box[0] + box[2], box[1] + box[3]};
  });
  return boxes;
}

void run_mask(const Image& in, const Image& out, const Options& options, Workspace& workspace) {
  MaskParams params;
  options.read("cover", params.cover, {"outside", "inside"});
  options.read("mode", params.mode, {"fill", "blur", "pixelate"});
  options.read("color", params.color);
  options.read("cells", params.cells);
  const std::vector<Box> zones = boxes_in(options, "zones");
  const std::vector<Box> boxes = boxes_in(options, "boxes");
  MaskRegion region{.zones = zones, .boxes = boxes};
  std::optional<Bytes> inside;
  options.read("region", inside);
  if (inside) {
    Bytes stencil(static_cast<py::ssize_t>(stencil_bytes(in)));
    make_stencil(std::span(inside->data(), inside->size()), in, params.cover,
                 std::span(stencil.mutable_data(), stencil.size()));
    region.stencil = workspace.lend(stencil);
  }
  mask(in, out, params, region,
       workspace.scratch(std::max<std::size_t>(mask_scratch_bytes(params), 1)),
       workspace.executor());
}

ZoomBallParams ball_in(const Options& options) {
  ZoomBallParams params;
  options.read("zoom", params.zoom);
  options.read("radius", params.radius);
  options.read("center_x", params.center_x);
  options.read("center_y", params.center_y);
  params.interpolation = interpolation_in(options);
  return params;
}

void run_zoom_ball(const Image& in, const Image& out, const Options& options,
                   Workspace& workspace) {
  zoom_ball(in, out, ball_in(options), workspace.executor());
}

// The sources that a GPU works out without double, so that they can be checked without one.
using Sources = py::array_t<double>;

Sources sources_of(const Plane& plane, const auto& source_at) {
  Sources sources({plane.height, plane.width, 2});
  double* next = sources.mutable_data();
  for (int y = 0; y < plane.height; ++y) {
    for (int x = 0; x < plane.width; ++x) {
      const Point<double> source = source_at(x, y);
      *next++ = source.x;
      *next++ = source.y;
    }
  }
  return sources;
}

// With the error that the guide owns up to. NaN is where it leaves a pixel to the map.
py::tuple by_guide(const Plane& plane, const auto& guide) {
  const Sources sources = sources_of(plane, [&](int x, int y) -> Point<double> {
    const int row = y % kGuideRows;
    if (!guide.is_used() || !guide.column(x, y - row).is_close) {
      return {NAN, NAN};
    }
    const auto column = guide.column(x, y - row);
    const Point<double> source{1.0 * column.origin.x + column.at(row).x,
                               1.0 * column.origin.y + column.at(row).y};
    if (column.is_inside && !(has_four_neighbours(source, plane) &&
                              has_four_neighbours(snapped(source, Snap::kToNearest), plane))) {
      throw std::logic_error("The guide would have a GPU read outside the frame.");
    }
    return source;
  });
  return py::make_tuple(sources, guide.error);
}

Sources by_pairs(const Plane& plane, const auto& map) {
  return sources_of(plane, [&](int x, int y) -> Point<double> {
    const Point<FloatPair> source = map.source(x, y);
    return {1.0 * source.x.high + source.x.low, 1.0 * source.y.high + source.y.low};
  });
}

// The function gets a frame of that format and size, and the plane that is asked for.
void bind_sources(py::module_& module, const char* name, auto function) {
  module.def(name, [=](const std::string& format, int width, int height, int plane,
                       const py::kwargs& options) {
    const Image shape(format_named(format), width, height);
    return function(shape, shape.plane(plane), Options(options));
  });
}

auto by_patches(auto pack) {
  return [=](const Image& shape, const Plane& plane, const Options& options) {
    const std::vector<std::byte> bytes = pack(shape, options);
    return by_guide(plane, patches_in(bytes.empty() ? nullptr : bytes.data(), shape, plane,
                                      interpolation_in(options)));
  };
}

py::tuple ball_by_guide(const Image& shape, const Plane& plane, const Options& options) {
  return by_guide(plane, BallGuide(ball_in(options), shape, plane));
}

Sources ball_by_pairs(const Image& shape, const Plane& plane, const Options& options) {
  return by_pairs(plane, BallMap<FloatPair>(ball_in(options), shape, plane));
}

Sources lens_by_pairs(const Image& /*shape*/, const Plane& plane, const Options& options) {
  const Lens lens = lens_in(options);
  return lens.model == LensModel::kEquidistant
             ? by_pairs(plane, LensMap<FloatPair, LensModel::kEquidistant>(lens, {1, 1}))
             : by_pairs(plane, LensMap<FloatPair, LensModel::kRadialTangential>(lens, {1, 1}));
}

// The tensor starts `guard` floats into `floats`.
void run_preprocess(const py::list& frames, const py::array_t<float>& floats, int guard,
                    bool on_gpu, const py::kwargs& given) {
  const Options options(given);
  PreprocessParams params;
  options.read("width", params.width);
  options.read("height", params.height);
  options.read("resize", params.resize, {"crop", "stretch", "letterbox"});
  options.read("crop_fraction", params.crop_fraction);
  options.read("interpolation", params.filter, {"bilinear", "bicubic"});
  options.read("mean", params.mean);
  options.read("std", params.std);
  Workspace workspace(on_gpu);
  std::vector<Image> images;
  for (const py::handle frame : frames) {
    images.push_back(workspace.image_of(py::reinterpret_borrow<py::object>(frame)));
  }
  preprocess(images, reinterpret_cast<float*>(workspace.lend(floats)) + guard, params,
             workspace.executor());
  workspace.collect();
}

}  // namespace

void bind_kernels(py::module_& module) {
  bind_filter(module, "copy", run_copy);
  bind_filter(module, "gaussian", run_gaussian);
  bind_filter(module, "convolve", run_convolve);
  bind_filter(module, "sobel", run_sobel);
  bind_filter(module, "gray", run_gray);
  bind_filter(module, "mask", run_mask);
  bind_filter(module, "remap", run_remap);
  bind_filter(module, "undistort", run_undistort);
  bind_filter(module, "histeq", run_histeq);
  bind_filter(module, "zoomball", run_zoom_ball);
  bind_sources(module, "ball_by_guide", ball_by_guide);
  bind_sources(module, "ball_by_pairs", ball_by_pairs);
  bind_sources(module, "lens_by_pairs", lens_by_pairs);
  bind_sources(module, "lens_by_patches", by_patches(packed_lens));
  bind_sources(module, "map_by_patches", by_patches(packed_map));
  module.def("preprocess", run_preprocess);
}

}  // namespace cudavision::harness
