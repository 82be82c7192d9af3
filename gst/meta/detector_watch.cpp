#include "meta/detector_watch.h"

#include <algorithm>
#include <format>
#include <utility>

#include "common/errors.h"

namespace cudavision {
namespace {

std::vector<std::string> zone_names_in(const Scene& scene) {
  std::vector<std::string> names;
  for (Zone& zone : scene.zones()) {
    if (zone.is_closed) {
      names.push_back(std::move(zone.name));
    }
  }
  return names;
}

}  // namespace

void DetectorWatch::check(GstElement* element, const Scene& scene, const LabelSet& wanted) {
  check_labels(element, scene, wanted);
  // The first frame decides, since a photo has no second.
  if (!std::exchange(has_checked_detector_, true) && !scene.has_met_detector()) {
    const std::vector<std::string> zones = zone_names_in(scene);
    if (zones.empty()) {
      post_warning(element,
                   "roi-labels is set, but no detector has seen this stream, so there are no boxes "
                   "to choose from. Put cudadetect or cudareplay before this element.");
    } else if (!wanted.names_only(zones)) {
      post_warning(
          element,
          std::format(
              R"(roi-labels holds "{}", which is no zone's name, and no detector has seen this stream. Name a zone, such as "{}", or put cudadetect before this element.)",
              wanted.first_missing_from(zones).value_or("*"), zones.front()));
    }
  }
  if (!has_warned_of_loss_ && scene.has_lost_detections()) {
    has_warned_of_loss_ = true;
    post_warning(element,
                 "An element after the detector has dropped its boxes, so roi-labels cannot choose "
                 "them. Put elements that convert, scale or crop before cudadetect or cudareplay, "
                 "or after this element.");
  }
}

void DetectorWatch::check_labels(GstElement* element, const Scene& scene, const LabelSet& wanted) {
  std::pair<LabelSet, std::vector<Labels>> now{wanted, {}};
  for (const DetectorResults& results : scene.detections()) {
    if (!results.labels) {
      return;
    }
    now.second.push_back(results.labels);
  }
  // A classifier's results can choose a box too.
  if (now.second.empty() || std::exchange(checked_labels_, now) == now ||
      !scene.results().empty()) {
    return;
  }
  std::vector<std::string> all;
  for (const Labels& labels : now.second) {
    all.insert(all.end(), labels->begin(), labels->end());
  }
  std::ranges::move(zone_names_in(scene), std::back_inserter(all));
  if (const std::optional<std::string> unknown = wanted.first_missing_from(all)) {
    post_warning(element,
                 std::format(R"(roi-labels holds "{}", which the detector never gives, so it )"
                             R"(chooses no box. The detector's labels are like "{:.40}".)",
                             *unknown, all.front()));
  }
}

}  // namespace cudavision
