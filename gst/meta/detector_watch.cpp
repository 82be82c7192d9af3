#include "meta/detector_watch.h"

#include <utility>

#include "common/errors.h"

namespace cudavision {

void DetectorWatch::check(GstElement* element, const Scene& scene) {
  // The first frame decides, since a photo has no second.
  if (!std::exchange(has_checked_detector_, true) && !scene.has_met_detector()) {
    post_warning(element,
                 "roi-labels is set, but no detector has seen this stream, so there are no boxes "
                 "to choose from. Put cudadetect or cudareplay before this element.");
  }
  if (!has_warned_of_loss_ && scene.has_lost_detections()) {
    has_warned_of_loss_ = true;
    post_warning(element,
                 "An element after the detector has dropped its boxes, so roi-labels cannot choose "
                 "them. Put elements that convert, scale or crop before cudadetect or cudareplay, "
                 "or after this element.");
  }
}

}  // namespace cudavision
