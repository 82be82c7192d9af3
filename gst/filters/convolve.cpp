#include "convolve/convolve.h"

#include <tuple>

#include "common/derived.h"
#include "convolve/weights_text.h"
#include "element/filter.h"
#include "elements.h"
#include "readers/weights_file.h"

namespace cudavision {
namespace {

struct WeightsSource {
  std::string kernel;
  std::string location;

  bool operator==(const WeightsSource&) const = default;
};

// NOLINTNEXTLINE(misc-multiple-inheritance): both are plain data
struct ConvolveSettings : WeightsSource, ConvolveParams {};

Weights weights_from(const WeightsSource& source) {
  if (source.kernel.empty() == source.location.empty()) {
    throw std::invalid_argument(
        source.kernel.empty()
            ? "Set `kernel` to weights or to a name such as sharpen, or `location` to a file."
            : "Both `kernel` and `location` are set. Unset one, or use two elements.");
  }
  return source.kernel.empty() ? read_weights({"location", source.location})
                               : parse_kernel(valid_utf8(source.kernel).get());
}

class Convolve : public Filter<ConvolveSettings> {
 public:
  static constexpr ElementNames kNames{"cudaconvolve", "GstCudaConvolve", "CUDA convolution",
                                       "Filter/Effect/Video/Hardware",
                                       "Convolves video with any weights, as OpenCV's filter2D"};

  static void declare(Properties<Settings>& table) {
    table.text("kernel", &Settings::kernel,
               "Rows of weights, as in \"0 -1 0; -1 5 -1; 0 -1 0\", or a name such as sharpen");
    table.text("location", &Settings::location,
               "Instead of a kernel, a file of weights: .npy, or rows of text");
    table.options<ConvolveParams>();
  }

  void start() override {
    weights_.update(settings(), weights_from);
    if (settings().normalize) {
      normalized(*weights_);  // which refuses a sum of 0
    }
  }

  Work prepare(const FrameInfo& frame) override {
    revision_ += frame.follows_break ? 1 : 0;
    revision_ += weights_.update(settings(), weights_from) ? 1 : 0;
    convolution_.update({revision_, settings().normalize, settings().offset, settings().border},
                        [&](const auto& /*source*/) { return plan(); });
    return Work::kRepaint;
  }

  void filter(const Image& in, const Image& out, const FrameInfo& /*frame*/) override {
    convolve(in, out, *convolution_, table_->get(), scratch_->get(), executor());
  }

 private:
  Convolution plan() {
    Convolution convolution = plan_convolution(*weights_, settings(), shape());
    if (executor().stream) {
      table_.update(gpu_table(convolution, shape()), [&](const std::vector<std::byte>& bytes) {
        drain();
        return uploaded(bytes);
      });
    }
    scratch_.update(convolve_scratch_bytes(convolution, shape(), executor()),
                    [&](std::size_t bytes) {
                      drain();
                      return bytes > 0 ? allocate(bytes) : nullptr;
                    });
    return convolution;
  }

  Derived<WeightsSource, Weights> weights_;
  unsigned revision_ = 0;  // counts the changes of the weights and of the caps
  Derived<std::tuple<unsigned, bool, double, Border>, Convolution> convolution_;
  Derived<std::vector<std::byte>, driver::Memory> table_;
  Derived<std::size_t, driver::Memory> scratch_;
};

}  // namespace

bool register_convolve(GstPlugin* plugin) { return register_element<Convolve>(plugin); }

}  // namespace cudavision
