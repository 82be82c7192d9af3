// Where cudamask hides tracked objects, also while the detector misses them.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "meta/label_set.h"

namespace cudavision {

// On each side, and rounded outwards.
inline Box widened(const Box& box, double share) {
  const auto part_of = [&](int length) {
    constexpr double kSlack = 1e-6;  // a tenth of 30 is a little over 3
    return box.is_empty() ? 0 : static_cast<int>(std::ceil(share * length - kSlack));
  };
  const int across = part_of(box.width());
  const int down = part_of(box.height());
  return {box.left - across, box.top - down, box.right + across, box.bottom + down};
}

class TrackCover {
 public:
  // For each frame. They cover all that LabelSet::chosen_boxes() would, with or without a tracker.
  std::vector<Box> boxes_to_hide(const Scene& scene, const LabelSet& labels, Size frame) {
    const std::vector<SceneObject> objects = scene.objects();
    std::vector<bool> is_covered(objects.size());
    std::vector<Box> boxes;
    std::map<TrackId, Box> living;
    for (const Track& track :
         scene.lists_all_tracks() ? scene.tracks(frame) : std::vector<Track>()) {
      const bool is_seen = track.object && !track.is_predicted;
      const auto earlier = is_seen ? last_seen_.end() : last_seen_.find(track.id);
      const bool was_hidden = earlier != last_seen_.end();
      if (!was_hidden && !is_chosen(track, objects, labels)) {
        continue;
      }
      const Box now = hull(track.box, track.detected_box);
      const Box last = living[track.id] = was_hidden ? earlier->second : now;
      boxes.push_back(is_seen ? now : whereabouts(last, now, track.unseen_for));
      if (track.object) {
        is_covered[*track.object] = true;
      }
    }
    last_seen_ = std::move(living);
    for (std::size_t index = 0; index < objects.size(); ++index) {
      if (!is_covered[index] && labels.chooses(objects[index])) {
        boxes.push_back(objects[index].box);
      }
    }
    return boxes;
  }

 private:
  // A track's steady label can outvote the detector, which may be right.
  static bool is_chosen(const Track& track, const std::vector<SceneObject>& objects,
                        const LabelSet& labels) {
    return (track.object ? labels.chooses(objects[*track.object]) : labels.matches(track.label)) ||
           labels.matches(track.detected_label);
  }

  // The object may have stopped where it was last seen, or be ahead of the prediction.
  static Box whereabouts(const Box& last, const Box& predicted, GstClockTime unseen_for) {
    const double doubt = std::min(0.1 + static_cast<double>(unseen_for) / GST_SECOND, 0.5);
    const auto further = [](int from, int to) { return to + (to - from) / 2; };
    const Box ahead{further(last.left, predicted.left), further(last.top, predicted.top),
                    further(last.right, predicted.right), further(last.bottom, predicted.bottom)};
    return hull(widened(last, doubt), hull(widened(predicted, doubt), widened(ahead, doubt)));
  }

  std::map<TrackId, Box> last_seen_;  // of the tracks that were hidden on the last frame
};

}  // namespace cudavision
