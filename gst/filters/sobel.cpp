#include "sobel/sobel.h"

#include "element/filter.h"
#include "elements.h"

namespace cudavision {
namespace {

class Sobel : public Filter<SobelParams> {
 public:
  static constexpr ElementNames kNames{"cudasobel", "GstCudaSobel", "CUDA Sobel edges",
                                       "Filter/Effect/Video/Hardware",
                                       "Draws the edges of the luma in grey"};

  static void declare(Properties<Settings>& table) { table.options(); }

  void filter(const Image& in, const Image& out, const FrameInfo& /*frame*/) override {
    sobel(in, out, settings(), executor());
  }
};

}  // namespace

bool register_sobel(GstPlugin* plugin) { return register_element<Sobel>(plugin); }

}  // namespace cudavision
