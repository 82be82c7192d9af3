#include "gaussian/gaussian.h"

#include "element/filter.h"
#include "elements.h"

namespace cudavision {
namespace {

class Gaussian : public Filter<GaussianParams> {
 public:
  static constexpr ElementNames kNames{"cudagaussian", "GstCudaGaussian", "CUDA Gaussian blur",
                                       "Filter/Effect/Video/Hardware",
                                       "Blurs video with a separable Gaussian kernel"};

  static void declare(Properties<Settings>& table) { table.options(); }

  void start() override { validate(settings()); }

  Work prepare(const FrameInfo& /*frame*/) override {
    return settings().sigma == 0 || settings().size == 1 ? Work::kNone : Work::kRepaint;
  }

  void filter(const Image& in, const Image& out, const FrameInfo& /*frame*/) override {
    gaussian(in, out, settings(), executor());
  }
};

}  // namespace

bool register_gaussian(GstPlugin* plugin) { return register_element<Gaussian>(plugin); }

}  // namespace cudavision
