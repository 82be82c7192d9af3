#include "gray/gray.h"

#include "element/filter.h"
#include "elements.h"

namespace cudavision {
namespace {

class Gray : public Filter<GrayParams> {
 public:
  static constexpr ElementNames kNames{"cudagray", "GstCudaGray", "CUDA grey",
                                       "Filter/Effect/Video/Hardware",
                                       "Removes the colour and keeps the format"};

  static void declare(Properties<Settings>& table) { table.options(); }

  Work prepare(const FrameInfo& /*frame*/) override {
    return shape().format().family == ColorFamily::kGray ? Work::kNone : Work::kRepaint;
  }

  void filter(const Image& in, const Image& out, const FrameInfo& /*frame*/) override {
    gray(in, out, executor());
  }
};

}  // namespace

bool register_gray(GstPlugin* plugin) { return register_element<Gray>(plugin); }

}  // namespace cudavision
