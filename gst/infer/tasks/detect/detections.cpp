#include "infer/tasks/detect/detections.h"

#include <algorithm>
#include <cmath>

#include "detect/detect.h"
#include "infer/placement.h"
#include "infer/tasks/detect/tiles.h"

namespace cudavision {
namespace {

void check_faults(int faults, const std::string& path) {
  if ((faults & detect::kNotANumber) != 0) {
    throw model_error(path,
                      "gives NaN. Check its weights, its precision, and the mean and std of its "
                      "input.");
  }
  if (faults != 0) {
    throw model_error(
        path,
        std::format("gives {}, so its outputs are not laid out as its family's. Check `head`.",
                    (faults & detect::kScoreAboveOne) != 0
                        ? "a score above 1"
                        : "a class that is no whole number from 0 to 8191"));
  }
}

// `placed` is where the part lay in the model's input.
Box in_frame(const detect::Candidate& found, const Box& placed, const Box& part) {
  const auto moved = [](double place, int from, int length, int to, int to_length) {
    return to +
           static_cast<int>(std::lround(std::clamp((place - from) / length, 0.0, 1.0) * to_length));
  };
  const auto across = [&](float x) {
    return moved(x, placed.left, placed.width(), part.left, part.width());
  };
  const auto down = [&](float y) {
    return moved(y, placed.top, placed.height(), part.top, part.height());
  };
  return {across(found.left), down(found.top), across(found.right), down(found.bottom)};
}

bool reaches_a_seam(const Box& box, const Box& part, const Box& frame, int margin) {
  return (part.left > frame.left && box.left - part.left <= margin) ||
         (part.top > frame.top && box.top - part.top <= margin) ||
         (part.right < frame.right && part.right - box.right <= margin) ||
         (part.bottom < frame.bottom && part.bottom - box.bottom <= margin);
}

}  // namespace

DetectorResults detections_in(const InferredFrame& frame, std::size_t most) {
  constexpr int kEdgeError = 3;  // in the input's pixels
  const std::vector<Subject>& subjects = frame.inquiry.subjects;
  const SharedModel& model = *frame.model;
  const float threshold = static_cast<const detect::Query*>(frame.inquiry.query.get())->threshold;
  std::vector<Sighting> sightings;
  for (std::size_t index = 0;
       const detect::Found& found : records_as<detect::Found>(frame.records)) {
    check_faults(found.faults, model.path);
    const Box& part = subjects.at(index++).box;
    const Size shown = frame.inquiry.appearance.shown({part.width(), part.height()});
    const Box placed = place(model.card, shown, frame.inquiry.input);
    const int margin = divide_up(kEdgeError * part.width(), placed.width());
    for (const detect::Candidate& each : std::span(found.objects).first(found.count)) {
      if (const Box box = in_frame(each, placed, part); !box.is_empty()) {
        sightings.push_back(
            {{box, each.class_id, model.label_of(each.class_id), std::min(each.score, 1.F)},
             part,
             reaches_a_seam(box, part, subjects.front().box, margin),
             each.score < threshold});
      }
    }
  }
  std::vector<Detection> detections(sightings.size());
  if (subjects.size() == 1) {
    std::ranges::transform(sightings, detections.begin(), &Sighting::detection);
  } else {
    detections = merge_sightings(std::move(sightings));
  }
  detections.resize(std::min(detections.size(), most));
  DetectorResults results{.frame = {subjects.front().box.width(), subjects.front().box.height()}};
  for (Detection& found : detections) {
    (found.confidence < threshold ? results.weak : results.detections).push_back(std::move(found));
  }
  return results;
}

}  // namespace cudavision
