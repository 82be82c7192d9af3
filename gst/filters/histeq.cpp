#include "histeq/histeq.h"

#include "common/element.h"
#include "filters/filters.h"

namespace cudavision {
namespace {

enum class HisteqMethod : std::uint8_t { kGlobal };

struct HisteqSettings {
  HisteqMethod method = HisteqMethod::kGlobal;
};

class Histeq : public Filter<HisteqSettings> {
 public:
  static constexpr ElementNames kNames{
      "cudahisteq", "GstCudaHisteq", "CUDA histogram equalisation", "Filter/Effect/Video/Hardware",
      "Spreads the luma over the whole range and keeps the colours"};

  static void declare(Properties<Settings>& table) {
    table.choice("method", &Settings::method, "GstCudaVisionHisteqMethod",
                 {{HisteqMethod::kGlobal, "global", "One histogram for the whole frame"}},
                 "How the histogram is taken");
  }

  void start() override { scratch_ = allocate(sizeof(HisteqScratch)); }

  void filter(const Image& in, const Image& out, const FrameTime& /*time*/) override {
    histeq(in, out, reinterpret_cast<HisteqScratch*>(scratch_.get()), executor());
  }

 private:
  driver::Memory scratch_;
};

}  // namespace

bool register_histeq(GstPlugin* plugin) { return register_element<Histeq>(plugin); }

}  // namespace cudavision
