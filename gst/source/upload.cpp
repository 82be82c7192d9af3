// Takes frames to CUDA memory. Unlike cudaupload, it needs no nvcodec.
#include <variant>

#include "element/filter.h"
#include "source/finishing.h"

namespace cudavision {
namespace {

// The base class copies a frame whenever the two pads' memory differs.
class Upload : public Filter<std::monostate> {
 public:
  static constexpr ElementNames kNames{"cudavisionupload", "GstCudaVisionUpload", "CUDA upload",
                                       "Filter/Video/Hardware", "Copies frames to the GPU"};

  static void declare(Properties<Settings>& /*table*/) {}

  Work prepare(const FrameInfo& /*frame*/) override { return Work::kNone; }
};

}  // namespace

GstElement* add_upload(GstElement* bin) {
  auto* upload = GST_ELEMENT(g_object_new(type_of<Upload>(), "qos", FALSE, nullptr));
  gst_bin_add(GST_BIN(bin), upload);
  return upload;
}

}  // namespace cudavision
