// Where each track has lately been.
#pragma once

#include <unordered_map>
#include <vector>

#include "draw/drawing.h"
#include "meta/scene.h"

namespace cudavision::overlay {

class Trails {
 public:
  static constexpr std::size_t kMostTracks = 4096;

  // Forgets what is more than `length` before `now`. Both are in seconds.
  void start_frame(double now, double length);
  // Notes where the track is, and draws its way there.
  void extend(TrackId track, Point<double> at, Drawing& drawing, double width,
              const Drawing::Paint& paint);
  void clear() { trails_.clear(); }

 private:
  // The mean of the sightings in a stretch of time, in which a box's jitter cancels out.
  struct Step {
    Point<double> at;
    double time;
    double began;
    int sightings;
  };

  std::unordered_map<TrackId, std::vector<Step>> trails_;  // oldest first
  double now_ = 0;
  double length_ = 0;
};

}  // namespace cudavision::overlay
