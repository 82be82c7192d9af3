#include "cases.h"

#include <format>
#include <random>

#include "convolve/convolve.h"
#include "core/parallel.h"
#include "gray/gray.h"
#include "histeq/histeq.h"
#include "mask/mask.h"
#include "preprocess/preprocess.h"
#include "remap/remap.h"
#include "sobel/sobel.h"
#include "zoomball/ball_map.h"

namespace cudavision::bench {
namespace {

template <class T, class ValueAt>
std::vector<T> for_each_pixel(const Image& shape, const ValueAt& value_at) {
  std::vector<T> values(std::size_t{1} * shape.width() * shape.height());
  cpu::for_each_row(shape.height(), shape.width(), [&](int y) {
    for (int x = 0; x < shape.width(); ++x) {
      values[y * shape.width() + x] = value_at(x, y);
    }
  });
  return values;
}

template <class SourceOf>
std::vector<Point<float>> map_of(const Image& shape, const SourceOf& source_of) {
  return for_each_pixel<Point<float>>(shape, [&](int x, int y) {
    const Point<double> source = source_of(x, y);
    return Point<float>{static_cast<float>(source.x), static_cast<float>(source.y)};
  });
}

// A wide-angle camera with barrel distortion.
Lens lens_of(const Image& shape) {
  const double focal = 0.7 * shape.width();
  const Point<double> centre{shape.width() / 2.0, shape.height() / 2.0};
  return {
      .ray_from_pixel = {1 / focal, 0, -centre.x / focal, 0, 1 / focal, -centre.y / focal, 0, 0, 1},
      .coefficients = {-0.28, 0.07, 0.001, -0.0005, 0},
      .focal_length = {focal, focal},
      .principal_point = centre};
}

std::vector<Point<float>> lens_map(const Image& shape) {
  return map_of(shape,
                [lens = lens_of(shape)](double x, double y) { return source_of(lens, {x, y}); });
}

// The ellipse that touches all four edges.
Bytes ellipse_in(const Image& shape) {
  return for_each_pixel<std::uint8_t>(shape, [&](int x, int y) {
    return std::hypot((x + 0.5) / shape.width() - 0.5, (y + 0.5) / shape.height() - 0.5) < 0.5 ? 255
                                                                                               : 0;
  });
}

// For an operation that needs only the frames and the executor.
template <class Function>
auto plainly(Function function) {
  return [=](const Image& /*shape*/, Arena& arena) -> Operation {
    return [=, executor = arena.executor()](const Image& in, const Image& out) {
      function(in, out, executor);
    };
  };
}

Case gaussian_case(GaussianParams params) {
  return {
      std::format("Gaussian, {} taps", params.size),
      plainly([=](auto& in, auto& out, auto& executor) { gaussian(in, out, params, executor); }),
      [=](const Image& shape, Arena& arena) { return npp::gaussian(shape, arena, params); }};
}

// Of full rank and either sign. They sum to 1, so most results lie between black and white.
Weights seeded_weights(int side) {
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): ../cases.py repeats it
  Weights weights{side, side, std::vector<double>(std::size_t{1} * side * side)};
  for (double& value : weights.values) {
    value = (2.0 * static_cast<double>(random()) / std::minstd_rand::modulus - 1) / side;
  }
  const double missing = (1 - weights.sum()) / (side * side);
  for (double& value : weights.values) {
    value += missing;
  }
  return weights;
}

Weights gaussian_matrix(const GaussianParams& params) {
  Weights weights{params.size, params.size, {}};
  const int radius = params.size / 2;
  for (int y = -radius; y <= radius; ++y) {
    for (int x = -radius; x <= radius; ++x) {
      weights.values.push_back(std::exp(-0.5 * (x * x + y * y) / (params.sigma * params.sigma)));
    }
  }
  return normalized(weights);
}

auto convolve_with(const Weights& weights) {
  return [=](const Image& shape, Arena& arena) -> Operation {
    const Convolution convolution = plan_convolution(weights, {}, shape);
    const auto table =
        arena.executor().stream ? gpu_table(convolution, shape) : std::vector<std::byte>();
    const std::byte* on_gpu = table.empty() ? nullptr : arena.copy_of(table);
    const std::size_t scratch_bytes = convolve_scratch_bytes(convolution, shape, arena.executor());
    std::uint8_t* scratch = scratch_bytes == 0 ? nullptr : arena.zeros(scratch_bytes);
    return [=, &arena](auto& in, auto& out) {
      convolve(in, out, convolution, reinterpret_cast<const std::uint8_t*>(on_gpu), scratch,
               arena.executor());
    };
  };
}

Case convolution_case(int side) {
  const Weights weights = seeded_weights(side);
  return {.name = std::format("Convolution, {0}x{0}", side),
          .ours = convolve_with(weights),
          .npp = [=](auto& shape, auto& arena) { return npp::convolve(shape, arena, weights); },
          .keeps_alpha = true};
}

// NPP is told that it is a Gaussian. Its general filter takes as long as for any other weights.
Case gaussian_matrix_case(GaussianParams params) {
  return {.name = std::format("Convolution, {0}x{0} Gaussian", params.size),
          .ours = convolve_with(gaussian_matrix(params)),
          .npp = gaussian_case(params).npp,
          .keeps_alpha = true};
}

auto histeq_with(HisteqParams params) {
  return [=](const Image& shape, Arena& arena) -> Operation {
    std::uint8_t* scratch = arena.zeros(histeq_scratch_bytes(shape, params));
    return [=, &arena](auto& in, auto& out) { histeq(in, out, params, scratch, arena.executor()); };
  };
}

Operation fill_outside_ellipse(const Image& shape, Arena& arena) {
  Bytes stencil(stencil_bytes(shape));
  make_stencil(ellipse_in(shape), shape, Cover::kOutside, stencil);
  return [region = MaskRegion{arena.copy_of(stencil)}, &arena](auto& in, auto& out) {
    mask(in, out, {}, region, nullptr, arena.executor());
  };
}

// Eight faces, each a sixth of the frame's height.
Operation pixelate_boxes(const Image& shape, Arena& arena) {
  const MaskParams params{.cover = Cover::kInside, .mode = MaskMode::kPixelate};
  const int side = shape.height() / 6;
  std::vector<Box> boxes;
  for (int left = 0; boxes.size() < 8; left += shape.width() / 8) {
    boxes.push_back({left, side, left + side, 2 * side});
  }
  return [=, scratch = arena.zeros(mask_scratch_bytes(params)), &arena](auto& in, auto& out) {
    mask(in, out, params, {.boxes = boxes}, scratch, arena.executor());
  };
}

// As the element does it: once, and only for a GPU.
template <class Source>
const std::byte* packed_for(Arena& arena, const Image& shape, const Source& source, auto pack) {
  const auto bytes = arena.executor().stream ? pack(source, shape, Interpolation::kLinear)
                                             : std::vector<std::byte>();
  return bytes.empty() ? nullptr : arena.copy_of(bytes);
}

Operation remap_by_lens(const Image& shape, Arena& arena) {
  const Lens lens = lens_of(shape);
  return [=, packed = packed_for(arena, shape, lens, pack_lens), &arena](auto& in, auto& out) {
    undistort(in, out, lens, Interpolation::kLinear, arena.executor(), packed);
  };
}

// The lens's map with noise in it, as optical flow has, which cannot be packed.
std::vector<Point<float>> rough_map(const Image& shape) {
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): the same for the CPU's check
  std::vector<Point<float>> map = lens_map(shape);
  for (Point<float>& source : map) {
    source.x += static_cast<float>(random() % 16) / 32;
  }
  return map;
}

auto remap_by_table(auto table_for) {
  return [=](const Image& shape, Arena& arena) -> Operation {
    const std::vector<Point<float>> table = table_for(shape);
    return [map = arena.copy_of(table), packed = packed_for(arena, shape, table.data(), pack_map),
            &arena](auto& in, auto& out) {
      remap(in, out, map, Interpolation::kLinear, arena.executor(), packed);
    };
  };
}

// With the settings of timm's ResNets.
Case classifier_case(const char* name, int batch) {
  static constexpr PreprocessParams kParams{.crop_fraction = 0.95,
                                            .filter = ResizeFilter::kBicubic};
  const auto prepare = [=](const Image& in, const Image& out, const Executor& executor) {
    std::vector<Image> frames;
    frames.reserve(batch);
    for (int index = 0; index < batch; ++index) {
      frames.push_back(in.packed_at(in.stored(0).data + index * in.packed_bytes()));
    }
    preprocess(frames, reinterpret_cast<float*>(out.stored(0).data), kParams, executor);
  };
  return {name, plainly(prepare), nullptr, batch, batch * kParams.tensor_floats()};
}

}  // namespace

std::vector<Case> all_cases() {
  const auto npp_lens = [](const Image& shape, Arena& arena) {
    return npp::remap(shape, arena, lens_map(shape));
  };
  const auto npp_ball = [](const Image& shape, Arena& arena) {
    const BallMap<double> ball({}, shape, shape.plane(0));
    return npp::remap(shape, arena, map_of(shape, [&](int x, int y) { return ball.source(x, y); }));
  };
  return {
      gaussian_case({1, 5}),
      gaussian_case({2, 13}),
      gaussian_case({10, 65}),
      gaussian_case({25, 151}),
      convolution_case(3),
      convolution_case(5),
      convolution_case(15),
      convolution_case(65),
      gaussian_matrix_case({10, 65}),
      {"Sobel", plainly([](auto& in, auto& out, auto& executor) { sobel(in, out, {}, executor); }),
       npp::sobel},
      {"Equalise", histeq_with({}), npp::equalise},
      {"CLAHE", histeq_with({.method = HisteqMethod::kClahe})},
      {"Grey", plainly(gray), npp::gray},
      {"Mask, fill", fill_outside_ellipse,
       [](const Image& shape, Arena& arena) {
         return npp::keep_only(shape, arena, ellipse_in(shape));
       }},
      {"Mask, pixelate", pixelate_boxes},
      {"Zoom ball",
       plainly([](auto& in, auto& out, auto& executor) { zoom_ball(in, out, {}, executor); }),
       npp_ball},
      {"Remap, lens", remap_by_lens, npp_lens},
      {"Remap, map", remap_by_table(lens_map), npp_lens},
      {"Remap, rough map", remap_by_table(rough_map)},
      classifier_case("Classifier input", 1),
      classifier_case("Classifier input, batch 32", 32),
  };
}

}  // namespace cudavision::bench
