#include "zoomball/zoomball.h"

#include <algorithm>
#include <cmath>

#include "element/filter.h"
#include "elements.h"
#include "zoomball/ball_map.h"

namespace cudavision {
namespace {

struct ZoomBallSettings : ZoomBallParams {
  double sweep = 5;  // seconds
};

// From 0 on a sweep's first frame to 1 on its last.
double sweep_progress(double seconds, const FrameInfo& frame) {
  const auto period = static_cast<GstClockTime>(std::llround(seconds * GST_SECOND));
  if (!GST_CLOCK_TIME_IS_VALID(frame.stream_time) || period <= frame.duration) {
    return 0;
  }
  return std::min(static_cast<double>(frame.stream_time % period) /
                      static_cast<double>(period - frame.duration),
                  1.0);
}

class ZoomBall : public Filter<ZoomBallSettings> {
 public:
  static constexpr ElementNames kNames{"cudazoomball", "GstCudaZoomBall", "CUDA zoom ball",
                                       "Filter/Effect/Video/Hardware",
                                       "Rolls a magnifying glass ball across the video"};

  static void declare(Properties<Settings>& table) {
    table.options<ZoomBallParams>();
    table.number("sweep", &Settings::sweep, 0, 86400,
                 "Seconds to cross the frame from right to left (0: stand still)");
  }

  Work prepare(const FrameInfo& /*frame*/) override {
    return settings().zoom == 1 || settings().radius == 0 ? Work::kNone : Work::kWarp;
  }

  void filter(const Image& in, const Image& out, const FrameInfo& frame) override {
    ZoomBallParams ball = static_cast<const ZoomBallParams&>(settings());
    if (settings().sweep > 0) {
      const double radius = ball.radius * in.height() / in.width();
      ball.center_x = std::lerp(1 + radius, -radius, sweep_progress(settings().sweep, frame));
    }
    zoom_ball(in, out, ball, executor());
    latest_map_ = {ball, in, in.plane(0)};
  }

  [[nodiscard]] Point<double> source_of(int x, int y) const override {
    return latest_map_.source(x, y);
  }

 private:
  BallMap<double> latest_map_;
};

}  // namespace

bool register_zoom_ball(GstPlugin* plugin) { return register_element<ZoomBall>(plugin); }

}  // namespace cudavision
