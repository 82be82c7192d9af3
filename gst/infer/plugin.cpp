#include "elements.h"

namespace {

gboolean register_tasks(GstPlugin* plugin) {
  return cudavision::register_classify(plugin) && cudavision::register_detect(plugin);
}

}  // namespace

GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, cudaclassify,
                  "Classification and detection in CUDA memory", register_tasks, VERSION, "MIT/X11",
                  PACKAGE, PACKAGE)
