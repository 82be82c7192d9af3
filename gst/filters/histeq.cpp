#include "histeq/histeq.h"

#include "common/derived.h"
#include "element/filter.h"
#include "elements.h"

namespace cudavision {
namespace {

class Histeq : public Filter<HisteqParams> {
 public:
  static constexpr ElementNames kNames{
      "cudahisteq", "GstCudaHisteq", "CUDA histogram equalisation", "Filter/Effect/Video/Hardware",
      "Spreads the luma over the whole range and keeps the colours"};

  static void declare(Properties<Settings>& table) { table.options(); }

  Work prepare(const FrameInfo& /*frame*/) override {
    const std::pair layout(histeq_scratch_bytes(shape(), settings()), shape().format().depth);
    scratch_.update(layout, [&](const auto& wanted) {
      drain();
      previous_method_.reset();
      return allocate(wanted.first);
    });
    return Work::kRepaint;
  }

  void filter(const Image& in, const Image& out, const FrameInfo& frame) override {
    HisteqParams params = settings();
    if (frame.follows_break || previous_method_ != params.method) {
      params.smoothing = 0;  // there are no curves that belong to this picture
    }
    histeq(in, out, params, scratch_->get(), executor());
    previous_method_ = params.method;
  }

 private:
  Derived<std::pair<std::size_t, int>, driver::Memory> scratch_;  // by its bytes, and the depth
  std::optional<HisteqMethod> previous_method_;
};

}  // namespace

bool register_histeq(GstPlugin* plugin) { return register_element<Histeq>(plugin); }

}  // namespace cudavision
