#include "elements.h"

namespace {

gboolean register_elements(GstPlugin* plugin) {
  using namespace cudavision;
  return register_gaussian(plugin) && register_gray(plugin) && register_histeq(plugin) &&
         register_mask(plugin) && register_remap(plugin) && register_sobel(plugin) &&
         register_track(plugin) && register_zoom_ball(plugin) && register_overlay(plugin) &&
         register_report(plugin) && register_replay(plugin) && register_uri_source(plugin) &&
         register_zones(plugin) && register_convolve(plugin) && register_kernel(plugin);
}

}  // namespace

GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, cudavision, "Video filters in CUDA memory",
                  register_elements, VERSION, "MIT/X11", PACKAGE, PACKAGE)
