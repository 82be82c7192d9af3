#include "gray/gray.h"

#include "common/element.h"
#include "filters/filters.h"

namespace cudavision {
namespace {

struct NoSettings {};

class Gray : public Filter<NoSettings> {
 public:
  static constexpr ElementNames kNames{"cudagray", "GstCudaGray", "CUDA grey",
                                       "Filter/Effect/Video/Hardware",
                                       "Removes the colour and keeps the format"};

  static void declare(Properties<Settings>& /*table*/) {}

  [[nodiscard]] bool is_neutral() const override {
    return shape().format().family == ColorFamily::kGray;
  }

  void filter(const Image& in, const Image& out, const FrameInfo& /*frame*/) override {
    gray(in, out, executor());
  }
};

}  // namespace

bool register_gray(GstPlugin* plugin) { return register_element<Gray>(plugin); }

}  // namespace cudavision
