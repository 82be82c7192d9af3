#include "watch/findings.h"

#include <algorithm>
#include <map>

namespace cudavision {
namespace {

// Rankings have all classifiers' classes, but only our classifiers' results have the ids.
class ClassIds {
 public:
  explicit ClassIds(const Scene& scene) {
    for (const ClassifierResults& classifier : scene.results()) {
      for (const ClassResult& result : classifier.results) {
        for (const RankedClass& ranked : result.classes) {
          known_.emplace(key_of(ranked), ranked);
        }
      }
    }
  }

  [[nodiscard]] Findings::Classes completed(const std::vector<Ranking>& rankings) const {
    Findings::Classes classes;
    for (const Ranking& ranking : rankings) {
      for (const RankedClass& ranked : ranking) {
        const auto found = known_.find(key_of(ranked));
        classes.push_back(found != known_.end() ? found->second : ranked);
      }
    }
    return classes;
  }

 private:
  using Key = std::pair<std::string, float>;

  static Key key_of(const RankedClass& ranked) {
    return {ranked.label, static_cast<float>(ranked.confidence)};
  }

  std::map<Key, RankedClass> known_;
};

}  // namespace

Findings::Findings(const Scene& scene) {
  const ClassIds ids(scene);
  classes = ids.completed(scene.rankings());

  std::vector<SceneObject> classified = scene.objects();
  std::erase_if(classified, [](const SceneObject& object) { return object.rankings.empty(); });
  const auto classes_of_first = [&](const auto& is_wanted) {
    const auto found = std::ranges::find_if(classified, is_wanted);
    return found != classified.end() ? ids.completed(found->rankings) : Classes();
  };

  for (const DetectorResults& detector : scene.detections()) {
    for (const Detection& found : detector.detections) {
      if (!found.box.is_empty()) {  // a warp may have moved it out of the frame
        objects.emplace_back(found, classes_of_first([&](const SceneObject& object) {
                               return object.box == found.box && object.label == found.label &&
                                      object.track == found.track;
                             }));
      }
    }
  }
  for (const Zone& zone : scene.zones()) {
    zones.emplace_back(zone, classes_of_first([&](const SceneObject& object) {
                         return object.is_zone && object.label == zone.name;
                       }));
  }
}

}  // namespace cudavision
