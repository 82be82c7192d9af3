// A webcam, and the choice of its mode.
#include <cmath>
#include <format>
#include <stdexcept>
#include <tuple>

#include "source/protocol.h"

namespace cudavision {
namespace {

constexpr int kBestWidth = 1920;
constexpr int kBestHeight = 1080;
constexpr int kBestRate = 30;
constexpr double kLeastSmoothRate = 15;

// The less, the better. USB has no room for large raw frames at a full rate, so MJPEG comes first.
auto drawbacks_of(const GstStructure* mode) {
  int width = 0;
  int height = 0;
  int frames = 0;
  int seconds = 1;
  gst_structure_get_int(mode, "width", &width);
  gst_structure_get_int(mode, "height", &height);
  gst_structure_get_fraction(mode, "framerate", &frames, &seconds);
  const double rate = 1.0 * frames / seconds;
  return std::tuple(!gst_structure_has_name(mode, "image/jpeg"),
                    std::max(kLeastSmoothRate - std::round(rate), 0.0),
                    std::abs(1.0 * width * height - kBestWidth * kBestHeight),
                    std::abs(rate - kBestRate));
}

MiniRef<GstCaps> best_mode(const GstCaps* offered) {
  MiniRef<GstCaps> best;
  for (guint index = 0; index < gst_caps_get_size(offered); ++index) {
    MiniRef<GstCaps> caps(gst_caps_copy_nth(offered, index));
    GstStructure* mode = gst_caps_get_structure(caps.get(), 0);
    if (!gst_structure_has_field(mode, "width") || !gst_structure_has_field(mode, "framerate")) {
      continue;
    }
    gst_structure_fixate_field_nearest_int(mode, "width", kBestWidth);
    gst_structure_fixate_field_nearest_int(mode, "height", kBestHeight);
    gst_structure_fixate_field_nearest_fraction(mode, "framerate", kBestRate, 1);
    if (!best || drawbacks_of(mode) < drawbacks_of(gst_caps_get_structure(best.get(), 0))) {
      best = std::move(caps);
    }
  }
  return best;
}

class Webcam : public Protocol {
 public:
  explicit Webcam(const Place& place) : has_free_choice_(place.plan.settings.webcam_caps.empty()) {
    const Address& address = place.plan.address;
    GstElement* source =
        gst_element_make_from_uri(GST_URI_SRC, address.uri.c_str(), nullptr, nullptr);
    if (source == nullptr) {
      need_plugin(address, "v4l2src", "gst-plugins-good");
      throw std::invalid_argument(std::format("{} is no webcam's address.", address.shown));
    }
    gst_bin_add(GST_BIN(place.pipeline), source);
    const std::string& wanted = place.plan.settings.webcam_caps;
    const MiniRef<GstCaps> caps(
        gst_caps_from_string(has_free_choice_ ? "image/jpeg; video/x-raw" : wanted.c_str()));
    if (!caps) {
      throw std::invalid_argument(std::format(
          "webcam-caps is \"{}\", but must be caps such as image/jpeg,width=1280.", wanted));
    }
    filter_ = add_part(place.pipeline, "capsfilter");
    g_object_set(filter_, "caps", caps.get(), nullptr);
    link_in_order({source, filter_, place.next});
  }

  // v4l2src would take the rate nearest to 120 frames/s, at whatever size and in whatever format.
  void prepare() override {
    if (!has_free_choice_) {
      return;
    }
    const MiniRef<GstCaps> offered(gst_pad_query_caps(pad_of(filter_, "src").get(), nullptr));
    if (const MiniRef<GstCaps> mode = best_mode(offered.get())) {
      g_object_set(filter_, "caps", mode.get(), nullptr);
    }
  }

  Loss explain(const Failure& failure, bool /*has_data*/,
               const std::stop_token& /*stop*/) override {
    return {std::format("is unplugged, in use, or lacks the format asked for ({}).", failure.text)};
  }

 private:
  GstElement* filter_;
  bool has_free_choice_;
};

}  // namespace

std::unique_ptr<Protocol> add_webcam(const Protocol::Place& place) {
  return std::make_unique<Webcam>(place);
}

}  // namespace cudavision
