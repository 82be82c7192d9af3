#include "gaussian/gaussian.h"

#include "common/element.h"
#include "filters/filters.h"

namespace cudavision {
namespace {

class Gaussian : public Filter<GaussianParams> {
 public:
  static constexpr ElementNames kNames{"cudagaussian", "GstCudaGaussian", "CUDA Gaussian blur",
                                       "Filter/Effect/Video/Hardware",
                                       "Blurs video with a separable Gaussian kernel"};

  static void declare(Properties<Settings>& table) {
    table.number("sigma", &Settings::sigma, 0, kMaxGaussianSigma, "Standard deviation in pixels");
    table.number("size", &Settings::size, 0, kMaxGaussianSize,
                 "Taps along each axis; odd (0: 2 * ceil(3 * sigma) + 1)");
    table.choice("border", &Settings::border, "GstCudaVisionBorder",
                 {{Border::kReplicate, "replicate", "Repeat the edge pixel"},
                  {Border::kReflect101, "reflect101", "Mirror around the edge pixel"}},
                 "What lies outside the frame");
  }

  void start() override { validate(settings()); }

  [[nodiscard]] bool is_neutral() const override {
    return settings().sigma == 0 || settings().size == 1;
  }

  void filter(const Image& in, const Image& out, const FrameInfo& /*frame*/) override {
    gaussian(in, out, settings(), executor());
  }
};

}  // namespace

bool register_gaussian(GstPlugin* plugin) { return register_element<Gaussian>(plugin); }

}  // namespace cudavision
