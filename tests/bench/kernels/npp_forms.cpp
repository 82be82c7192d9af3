#include <npp.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <numeric>

#include "cases.h"

namespace cudavision::bench::npp {
namespace {

constexpr NppiPoint kOrigin{0, 0};

void check_npp(NppStatus status) {
  if (status != NPP_SUCCESS) {
    throw std::runtime_error(std::format("NPP failed with status {}", static_cast<int>(status)));
  }
}

// What every call needs. Rows have no padding.
struct Setting {
  Setting(const Image& shape, const Arena& arena)
      : size{shape.width(), shape.height()},
        pitch(shape.stored(0).width),
        is_gray(shape.plane(0).channels == 1) {
    context.hStream = arena.executor().stream.value_or(nullptr);
    const auto read = [](int& value, cudaDeviceAttr attribute) {
      check(cudaDeviceGetAttribute(&value, attribute, 0));
    };
    read(context.nMultiProcessorCount, cudaDevAttrMultiProcessorCount);
    read(context.nMaxThreadsPerMultiProcessor, cudaDevAttrMaxThreadsPerMultiProcessor);
    read(context.nMaxThreadsPerBlock, cudaDevAttrMaxThreadsPerBlock);
    read(context.nCudaDevAttrComputeCapabilityMajor, cudaDevAttrComputeCapabilityMajor);
    read(context.nCudaDevAttrComputeCapabilityMinor, cudaDevAttrComputeCapabilityMinor);
    context.nSharedMemPerBlock = 48 << 10;
  }

  NppiSize size;
  int pitch;
  bool is_gray;
  NppStreamContext context{};
};

std::uint8_t* data(const Image& frame) { return frame.stored(0).data; }

std::vector<float> gaussian_weights(const GaussianParams& params) {
  std::vector<float> weights;
  for (int distance = -params.size / 2; distance <= params.size / 2; ++distance) {
    weights.push_back(static_cast<float>(std::exp(-0.5 * std::pow(distance / params.sigma, 2))));
  }
  const float total = std::reduce(weights.begin(), weights.end());
  for (float& weight : weights) {
    weight /= total;
  }
  return weights;
}

}  // namespace

std::vector<NppForm> gaussian(const Image& shape, Arena& arena, const GaussianParams& params) {
  const Setting s(shape, arena);
  const int taps = params.size;
  const float* weights = arena.copy_of(gaussian_weights(params));
  std::uint8_t* between = arena.zeros(shape.packed_bytes());
  const auto two_passes = [=](const Image& in, const Image& out) {
    check_npp((s.is_gray ? nppiFilterRowBorder32f_8u_C1R_Ctx : nppiFilterRowBorder32f_8u_C4R_Ctx)(
        data(in), s.pitch, s.size, kOrigin, between, s.pitch, s.size, weights, taps, taps / 2,
        NPP_BORDER_REPLICATE, s.context));
    check_npp(
        (s.is_gray ? nppiFilterColumnBorder32f_8u_C1R_Ctx : nppiFilterColumnBorder32f_8u_C4R_Ctx)(
            between, s.pitch, s.size, kOrigin, data(out), s.pitch, s.size, weights, taps, taps / 2,
            NPP_BORDER_REPLICATE, s.context));
  };
  const auto one_call = [=](const Image& in, const Image& out) {
    check_npp((s.is_gray ? nppiFilterGaussAdvancedBorder_8u_C1R_Ctx
                         : nppiFilterGaussAdvancedBorder_8u_C4R_Ctx)(
        data(in), s.pitch, s.size, kOrigin, data(out), s.pitch, s.size, taps, weights,
        NPP_BORDER_REPLICATE, s.context));
  };
  const auto own_weights = [=](const Image& in, const Image& out) {
    check_npp((s.is_gray ? nppiFilterGaussBorder_8u_C1R_Ctx : nppiFilterGaussBorder_8u_C4R_Ctx)(
        data(in), s.pitch, s.size, kOrigin, data(out), s.pitch, s.size,
        taps == 5 ? NPP_MASK_SIZE_5_X_5 : NPP_MASK_SIZE_13_X_13, NPP_BORDER_REPLICATE, s.context));
  };
  // Two passes cut to 8 bits in between. One call is far off at 5 taps in grey, but its time
  // counts.
  std::vector<NppForm> forms{{two_passes, 2}};
  if (taps <= 65) {
    forms.push_back({one_call, s.is_gray && taps == 5 ? kAnyResult : 2});
  }
  if (taps <= 13) {
    forms.push_back({own_weights, kAnyResult});
  }
  return forms;
}

std::vector<NppForm> convolve(const Image& shape, Arena& arena, const Weights& weights) {
  const Setting s(shape, arena);
  const NppiSize size{weights.width, weights.height};
  const NppiPoint anchor{weights.width / 2, weights.height / 2};
  // NPP takes the last weight first, as a float or as a numerator.
  constexpr int kDivisor = 1 << 16;
  std::vector<Npp32f> reversed(weights.values.rbegin(), weights.values.rend());
  std::vector<Npp32s> scaled(reversed.size());
  std::ranges::transform(reversed, scaled.begin(), [](float weight) {
    return static_cast<Npp32s>(std::lround(weight * kDivisor));
  });
  const Npp32f* floats = arena.copy_of(reversed);
  const Npp32s* integers = arena.copy_of(scaled);
  const auto in_floats = [=](const Image& in, const Image& out) {
    check_npp((s.is_gray ? nppiFilterBorder32f_8u_C1R_Ctx : nppiFilterBorder32f_8u_C4R_Ctx)(
        data(in), s.pitch, s.size, kOrigin, data(out), s.pitch, s.size, floats, size, anchor,
        NPP_BORDER_REPLICATE, s.context));
  };
  const auto in_integers = [=](const Image& in, const Image& out) {
    check_npp((s.is_gray ? nppiFilterBorder_8u_C1R_Ctx : nppiFilterBorder_8u_C4R_Ctx)(
        data(in), s.pitch, s.size, kOrigin, data(out), s.pitch, s.size, integers, size, anchor,
        kDivisor, NPP_BORDER_REPLICATE, s.context));
  };

  // These know no border. They leave out rows at the top and the bottom, and at the sides read on
  // into the next row, but their time counts.
  const int margin = anchor.y + 1;
  const int skipped = margin * s.pitch;
  const NppiSize inner{s.size.width, s.size.height - 2 * margin};
  const auto inner_in_floats = [=](const Image& in, const Image& out) {
    check_npp((s.is_gray ? nppiFilter32f_8u_C1R_Ctx : nppiFilter32f_8u_C4R_Ctx)(
        data(in) + skipped, s.pitch, data(out) + skipped, s.pitch, inner, floats, size, anchor,
        s.context));
  };
  const auto inner_in_integers = [=](const Image& in, const Image& out) {
    check_npp((s.is_gray ? nppiFilter_8u_C1R_Ctx : nppiFilter_8u_C4R_Ctx)(
        data(in) + skipped, s.pitch, data(out) + skipped, s.pitch, inner, integers, size, anchor,
        kDivisor, s.context));
  };
  return {{in_floats, 2},
          {in_integers, 2},
          {inner_in_floats, kAnyResult},
          {inner_in_integers, kAnyResult}};
}

std::vector<NppForm> sobel(const Image& shape, Arena& arena) {
  const Setting s(shape, arena);
  const auto magnitude = [=](const Image& in, const Image& out) {
    check_npp(nppiGradientVectorSobelBorder_8u16s_C1R_Ctx(
        data(in), s.pitch, s.size, kOrigin, nullptr, 0, nullptr, 0,
        reinterpret_cast<Npp16s*>(data(out)), 2 * s.pitch, nullptr, 0, s.size, NPP_MASK_SIZE_3_X_3,
        nppiNormL2, NPP_BORDER_REPLICATE, s.context));
  };
  return std::vector<NppForm>(s.is_gray ? 1 : 0, {magnitude, 1, true});
}

// NPP has no step from the histogram to the table, so it gets a table for nothing.
std::vector<NppForm> equalise(const Image& shape, Arena& arena) {
  const Setting s(shape, arena);
  constexpr int kLevels = 256;
  std::size_t work_bytes = 0;
  check_npp(nppiHistogramEvenGetBufferSize_8u_C1R_Ctx(s.size, kLevels + 1, &work_bytes, s.context));
  const auto count_and_look_up = [=, work = arena.zeros(work_bytes),
                                  counts = arena.zeros<Npp32s>(kLevels),
                                  table = arena.zeros(kLevels)](const Image& in, const Image& out) {
    check_npp(nppiHistogramEven_8u_C1R_Ctx(data(in), s.pitch, s.size, counts, kLevels + 1, 0,
                                           kLevels, work, s.context));
    check_npp(nppiLUTPalette_8u_C1R_Ctx(data(in), s.pitch, data(out), s.pitch, s.size, table, 8,
                                        s.context));
  };
  return std::vector<NppForm>(s.is_gray ? 1 : 0, {count_and_look_up, kAnyResult});
}

std::vector<NppForm> gray(const Image& shape, Arena& arena) {
  const Setting s(shape, arena);
  const auto twist = [=](const Image& in, const Image& out) {
    constexpr Npp32f kMatrix[3][4] = {
        {0.299F, 0.587F, 0.114F, 0}, {0.299F, 0.587F, 0.114F, 0}, {0.299F, 0.587F, 0.114F, 0}};
    check_npp(nppiColorTwist32f_8u_C4R_Ctx(data(in), s.pitch, data(out), s.pitch, s.size, kMatrix,
                                           s.context));
  };
  return std::vector<NppForm>(s.is_gray ? 0 : 1, {twist, 1});
}

std::vector<NppForm> keep_only(const Image& shape, Arena& arena, const Bytes& region) {
  const Setting s(shape, arena);
  Bytes bits(shape.packed_bytes());
  for (std::size_t index = 0; index < bits.size(); ++index) {
    bits[index] = s.is_gray ? region[index] : index % 4 == 3 ? 255 : region[index / 4];
  }
  const auto bitwise_and = [=, kept = arena.copy_of(bits)](const Image& in, const Image& out) {
    check_npp((s.is_gray ? nppiAnd_8u_C1R_Ctx : nppiAnd_8u_C4R_Ctx)(
        data(in), s.pitch, kept, s.pitch, data(out), s.pitch, s.size, s.context));
  };
  return {{bitwise_and, 0}};
}

std::vector<NppForm> remap(const Image& shape, Arena& arena, const std::vector<Point<float>>& map) {
  const Setting s(shape, arena);
  const auto axis = [&](float Point<float>::* member) {
    std::vector<float> values(map.size());
    std::ranges::transform(map, values.begin(), member);
    return arena.copy_of(values);
  };
  const int map_pitch = static_cast<int>(sizeof(float)) * s.size.width;
  const auto gather = [=, xs = axis(&Point<float>::x), ys = axis(&Point<float>::y)](
                          const Image& in, const Image& out) {
    check_npp((s.is_gray ? nppiRemap_8u_C1R_Ctx : nppiRemap_8u_C4R_Ctx)(
        data(in), s.size, s.pitch, {0, 0, s.size.width, s.size.height}, xs, map_pitch, ys,
        map_pitch, data(out), s.pitch, s.size, NPPI_INTER_LINEAR, s.context));
  };
  return {{gather, 2}};
}

}  // namespace cudavision::bench::npp
