// The element and its plugin. The base class does the caps, pools, contexts, locking and metadata.
#include <cmath>

#include "element/filter.h"
#include "planes/planes.h"
#include "threshold.h"

namespace cudavision {
namespace {

struct ThresholdSettings {
  double level = 0.5;
};

class ThresholdFilter : public Filter<ThresholdSettings> {
 public:
  static constexpr ElementNames kNames{"cudathreshold", "GstCudaThreshold", "CUDA threshold",
                                       "Filter/Effect/Video/Hardware",
                                       "Makes each pixel black or white"};

  static void declare(Properties<Settings>& table) {
    table.number("level", &Settings::level, 0, 1, "The least luma that becomes white");
  }

  void filter(const Image& in, const Image& out, const FrameInfo& /*frame*/) override {
    const Levels levels = in.levels();
    const double least_white = std::ceil(std::lerp(levels.black, levels.white, settings().level));
    const Threshold maths{static_cast<int>(least_white), levels};
    const Executor where = executor();
    where.stream ? cuda::threshold(in, out, maths, *where.stream) : cpu::threshold(in, out, maths);
    clear_chroma(out, where);
  }
};

gboolean register_elements(GstPlugin* plugin) { return register_element<ThresholdFilter>(plugin); }

}  // namespace
}  // namespace cudavision

GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, cudathreshold, "An example of a filter",
                  cudavision::register_elements, VERSION, "MIT/X11", PACKAGE, PACKAGE)
