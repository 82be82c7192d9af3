#include "overlay/captions.h"

namespace cudavision::overlay {

void add_class(Label& label, const RankedClass& ranked, bool with_confidence) {
  label.end_line();
  label.add_words(ranked.label);
  label.add_confidence(with_confidence ? std::optional(ranked.confidence) : std::nullopt);
}

Caption caption_of(const SceneObject& object, const OverlaySettings& settings, Atlas& atlas) {
  const std::string id =
      object.track && settings.shows_ids ? '#' + std::to_string(*object.track) : "";
  const auto written = [&](TextSize size, bool with_confidence) {
    Label label(atlas, size);
    if (settings.shows_labels) {
      label.add_words(object.label);
    }
    if (!id.empty()) {
      label.add_number(id);
    }
    if (settings.shows_labels && !object.label.empty() && with_confidence) {
      label.add_confidence(object.confidence);
    }
    for (const Ranking& ranking : object.rankings) {
      if (settings.shows_labels) {
        add_class(label, ranking.front(), with_confidence);
      }
    }
    return label;
  };
  Label least(atlas, TextSize::kSmall);
  if (!id.empty()) {
    least.add_number(id);
  } else if (settings.shows_labels) {
    const bool has_only_class = object.label.empty() && !object.rankings.empty();
    least.add_words(has_only_class ? object.rankings.front().front().label : object.label);
  }
  return {written(TextSize::kNormal, settings.shows_confidence),
          written(TextSize::kSmall, settings.shows_confidence && !object.track), std::move(least)};
}

}  // namespace cudavision::overlay
