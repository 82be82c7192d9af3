// What the labels say.
#pragma once

#include "overlay/label.h"
#include "overlay/placer.h"
#include "overlay/settings.h"

namespace cudavision::overlay {

// In full; in small text, in which a track has no confidences; and only its id, or else its name.
using Caption = std::array<Label, Placer::kForms>;
Caption caption_of(const SceneObject& object, const OverlaySettings& settings, Atlas& atlas);

// Adds a line for the class.
void add_class(Label& label, const RankedClass& ranked, bool with_confidence);

}  // namespace cudavision::overlay
