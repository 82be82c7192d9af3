#include "elements.h"

GST_PLUGIN_DEFINE(
    GST_VERSION_MAJOR, GST_VERSION_MINOR, cudaclassify, "Image classification in CUDA memory",
    [](GstPlugin* plugin) -> gboolean { return cudavision::register_classify(plugin); }, VERSION,
    "MIT/X11", PACKAGE, PACKAGE)
