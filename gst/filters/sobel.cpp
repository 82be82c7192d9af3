#include "sobel/sobel.h"

#include "common/element.h"
#include "filters/filters.h"

namespace cudavision {
namespace {

class Sobel : public Filter<SobelParams> {
 public:
  static constexpr ElementNames kNames{"cudasobel", "GstCudaSobel", "CUDA Sobel edges",
                                       "Filter/Effect/Video/Hardware",
                                       "Draws the edges of the luma in grey"};

  static void declare(Properties<Settings>& table) {
    table.choice("output", &Settings::output, "GstCudaVisionSobelOutput",
                 {{SobelOutput::kMagnitude, "magnitude", "The length of the gradient"},
                  {SobelOutput::kX, "x", "The absolute horizontal gradient"},
                  {SobelOutput::kY, "y", "The absolute vertical gradient"}},
                 "What is drawn");
    table.number("scale", &Settings::scale, 0, kMaxSobelScale, "Multiplies the gradient");
  }

  void filter(const Image& in, const Image& out, const FrameInfo& /*frame*/) override {
    sobel(in, out, settings(), executor());
  }
};

}  // namespace

bool register_sobel(GstPlugin* plugin) { return register_element<Sobel>(plugin); }

}  // namespace cudavision
