#include "overlay/trails.h"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace cudavision::overlay {
namespace {

// At any frame rate, a trail has about this many at most.
constexpr int kSteps = 12;

Point<double> between(Point<double> from, Point<double> to, double share) {
  return {from.x + share * (to.x - from.x), from.y + share * (to.y - from.y)};
}

}  // namespace

void Trails::start_frame(double now, double length) {
  now_ = now;
  length_ = length;
  std::erase_if(trails_,
                [&](const auto& trail) { return trail.second.back().time <= now - length; });
}

void Trails::extend(TrackId track, Point<double> at, Drawing& drawing, double width,
                    const Drawing::Paint& paint) {
  if (length_ <= 0 || (trails_.size() >= kMostTracks && !trails_.contains(track))) {
    return;
  }
  std::vector<Step>& steps = trails_[track];
  if (steps.empty() || now_ - steps.back().began >= length_ / kSteps) {
    steps.push_back({at, now_, now_, 1});
  } else {
    Step& last = steps.back();
    const double share = 1.0 / ++last.sightings;
    last.at = between(last.at, at, share);
    last.time += share * (now_ - last.time);
  }
  // One step from before the start stays, so that the tail can end between two.
  const double start = now_ - length_;
  while (steps.size() > 1 && steps[1].time <= start) {
    steps.erase(steps.begin());
  }

  Step head{at, now_};
  for (const Step& step : std::views::reverse(steps)) {
    const Point<double> tail =
        step.time < start ? between(head.at, step.at, (head.time - start) / (head.time - step.time))
                          : step.at;
    // Shorter strokes would only add a blot to what stands still.
    if (std::abs(tail.x - head.at.x) + std::abs(tail.y - head.at.y) >= width) {
      const double youth = (head.time - start) / length_;
      drawing.add_stroke(head.at, tail, std::max(width * (0.3 + 0.7 * youth), 1.0), paint);
      head = step;
    }
  }
}

}  // namespace cudavision::overlay
