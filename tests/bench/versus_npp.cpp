// Times the kernels on 4K frames beside a copy and beside NPP's fastest way to do the same.
#include <npp.h>

#include <cmath>
#include <format>
#include <iostream>
#include <numeric>
#include <string>

#include "gaussian/gaussian.h"
#include "histeq/histeq.h"
#include "planes/planes.h"
#include "preprocess/preprocess.h"
#include "sobel/sobel.h"
#include "timing.h"
#include "zoomball/zoomball.h"

namespace cudavision::bench {
namespace {

constexpr NppiSize kSize{3840, 2160};
constexpr NppiPoint kOrigin{0, 0};

void check_npp(NppStatus status) {
  if (status != NPP_SUCCESS) {
    throw std::runtime_error(std::format("NPP failed with status {}", static_cast<int>(status)));
  }
}

NppStreamContext npp_context(cudaStream_t stream, const cudaDeviceProp& device) {
  return {.hStream = stream,
          .nMultiProcessorCount = device.multiProcessorCount,
          .nMaxThreadsPerMultiProcessor = device.maxThreadsPerMultiProcessor,
          .nMaxThreadsPerBlock = device.maxThreadsPerBlock,
          .nSharedMemPerBlock = device.sharedMemPerBlock,
          .nCudaDevAttrComputeCapabilityMajor = device.major,
          .nCudaDevAttrComputeCapabilityMinor = device.minor};
}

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

class Comparison {
 public:
  Comparison(const char* format, const NppStreamContext& npp)
      : npp_(npp),
        executor_{npp.hStream},
        ring_(Image(format_named(format), kSize.width, kSize.height), npp.hStream),
        copy_time_(ring_.microseconds(
            [&](const Image& in, const Image& out) { copy_image(in, out, executor_); })) {}

  void run_all() {
    for (const GaussianParams params : {GaussianParams{1, 5}, {2, 13}, {10, 65}}) {
      compare_gaussian(params);
    }
    compare_sobel();
    compare_histeq();
    report("Zoom ball",
           [&](const Image& in, const Image& out) { zoom_ball(in, out, {}, executor_); });
    report("Classifier input", [&](const Image& in, const Image& out) {
      preprocess(in, reinterpret_cast<float*>(out.plane(0).data),
                 {.crop_fraction = 0.95, .filter = ResizeFilter::kBicubic}, executor_);
    });
  }

 private:
  [[nodiscard]] bool is_gray() const { return ring_.shape().format().name == "GRAY8"; }

  void report(const std::string& name, const Operation& ours,
              const std::vector<Operation>& npp_forms = {}) const {
    const double time = ring_.microseconds(ours);
    std::string npp_columns = " |";
    if (!npp_forms.empty()) {
      double fastest = INFINITY;
      for (const Operation& form : npp_forms) {
        fastest = std::min(fastest, ring_.microseconds(form));
      }
      npp_columns = std::format("{:.1f} | {:.2f}", fastest, fastest / time);
    }
    std::cout << std::format("| {} | {} | {:.1f} | {:.2f} | {} |\n", name,
                             ring_.shape().format().name, time, time / copy_time_, npp_columns)
              << std::flush;
  }

  // A time counts only if both did the same work.
  template <class NppSample = std::uint8_t>
  void expect_alike(const Operation& ours, const Operation& npp, int levels) const {
    const auto our_result = ring_.result(ours).download();
    const auto npp_result = ring_.result(npp).download<NppSample>();
    for (std::size_t index = 0; index < ring_.shape().packed_bytes(); ++index) {
      if (std::abs(our_result[index] - std::min<int>(npp_result[index], 255)) > levels) {
        throw std::runtime_error(std::format("Sample {} is {}, but {} in NPP's result", index,
                                             our_result[index], npp_result[index]));
      }
    }
  }

  void compare_gaussian(const GaussianParams& params) const {
    const std::string name = std::format("Gaussian, {} taps", params.size);
    const Operation ours = [&](const Image& in, const Image& out) {
      gaussian(in, out, params, executor_);
    };
    if (ring_.shape().plane_count() > 1) {
      report(name, ours);
      return;
    }
    const DeviceBytes weights(gaussian_weights(params));
    const DeviceBytes between(ring_.shape().packed_bytes());
    const int pitch = ring_.shape().plane(0).row_bytes();
    const auto whole = is_gray() ? nppiFilterGaussAdvancedBorder_8u_C1R_Ctx
                                 : nppiFilterGaussAdvancedBorder_8u_C4R_Ctx;
    const auto rows =
        is_gray() ? nppiFilterRowBorder32f_8u_C1R_Ctx : nppiFilterRowBorder32f_8u_C4R_Ctx;
    const auto columns =
        is_gray() ? nppiFilterColumnBorder32f_8u_C1R_Ctx : nppiFilterColumnBorder32f_8u_C4R_Ctx;
    const auto built_in =
        is_gray() ? nppiFilterGaussBorder_8u_C1R_Ctx : nppiFilterGaussBorder_8u_C4R_Ctx;
    std::vector<Operation> forms{
        [&](const Image& in, const Image& out) {
          check_npp(rows(in.plane(0).data, pitch, kSize, kOrigin, between.as(), pitch, kSize,
                         weights.as<float>(), params.size, params.size / 2, NPP_BORDER_REPLICATE,
                         npp_));
          check_npp(columns(between.as(), pitch, kSize, kOrigin, out.plane(0).data, pitch, kSize,
                            weights.as<float>(), params.size, params.size / 2, NPP_BORDER_REPLICATE,
                            npp_));
        },
        [&](const Image& in, const Image& out) {
          check_npp(whole(in.plane(0).data, pitch, kSize, kOrigin, out.plane(0).data, pitch, kSize,
                          params.size, weights.as<float>(), NPP_BORDER_REPLICATE, npp_));
        }};
    if (params.size <= 13) {  // NPP's own weights for that size, so only its time is comparable
      forms.emplace_back([&](const Image& in, const Image& out) {
        check_npp(built_in(in.plane(0).data, pitch, kSize, kOrigin, out.plane(0).data, pitch, kSize,
                           params.size == 5 ? NPP_MASK_SIZE_5_X_5 : NPP_MASK_SIZE_13_X_13,
                           NPP_BORDER_REPLICATE, npp_));
      });
    }
    expect_alike(ours, forms[0], 2);  // NPP cuts to 8 bits after each pass
    report(name, ours, forms);
  }

  void compare_sobel() const {
    const Operation ours = [&](const Image& in, const Image& out) {
      sobel(in, out, {}, executor_);
    };
    if (!is_gray()) {
      report("Sobel", ours);
      return;
    }
    const Operation npp = [&](const Image& in, const Image& out) {
      check_npp(nppiGradientVectorSobelBorder_8u16s_C1R_Ctx(
          in.plane(0).data, kSize.width, kSize, kOrigin, nullptr, 0, nullptr, 0,
          reinterpret_cast<Npp16s*>(out.plane(0).data), 2 * kSize.width, nullptr, 0, kSize,
          NPP_MASK_SIZE_3_X_3, nppiNormL2, NPP_BORDER_REPLICATE, npp_));
    };
    expect_alike<Npp16s>(ours, npp, 1);
    report("Sobel", ours, {npp});
  }

  void compare_histeq() const {
    const DeviceBytes scratch(sizeof(HisteqScratch));
    const Operation ours = [&](const Image& in, const Image& out) {
      histeq(in, out, scratch.as<HisteqScratch>(), executor_);
    };
    if (!is_gray()) {
      report("Equalise", ours);
      return;
    }
    // NPP has no step from the histogram to the table, so it is given ours for nothing.
    std::size_t work_bytes = 0;
    check_npp(
        nppiHistogramEvenGetBufferSize_8u_C1R_Ctx(kSize, kHistogramBins + 1, &work_bytes, npp_));
    const DeviceBytes work(work_bytes);
    const DeviceBytes counts(kHistogramBins * sizeof(Npp32s));
    const Operation npp = [&](const Image& in, const Image& out) {
      check_npp(nppiHistogramEven_8u_C1R_Ctx(in.plane(0).data, kSize.width, kSize,
                                             counts.as<Npp32s>(), kHistogramBins + 1, 0,
                                             kHistogramBins, work.as(), npp_));
      check_npp(nppiLUTPalette_8u_C1R_Ctx(in.plane(0).data, kSize.width, out.plane(0).data,
                                          kSize.width, kSize,
                                          scratch.as() + offsetof(HisteqScratch, table), 8, npp_));
    };
    expect_alike(ours, npp, 0);
    report("Equalise", ours, {npp});
  }

  NppStreamContext npp_;
  Executor executor_;
  FrameRing ring_;
  double copy_time_;
};

}  // namespace
}  // namespace cudavision::bench

int main() try {
  namespace bench = cudavision::bench;
  cudaDeviceProp device{};
  bench::check(cudaGetDeviceProperties(&device, 0));
  const auto stream = bench::own(cudaStreamDestroy, cudaStreamCreate);
  std::cout << device.name << ", 3840x2160\n\n"
            << "| Operation | Format | µs | Times a copy | NPP, µs | Times as fast as NPP |\n"
            << "|---|---|--:|--:|--:|--:|\n";
  for (const char* format : {"GRAY8", "NV12", "RGBA"}) {
    bench::Comparison(format, bench::npp_context(stream.get(), device)).run_all();
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "versus-npp: " << error.what() << '\n';
  return 1;
}
