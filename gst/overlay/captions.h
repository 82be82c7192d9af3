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

// The fullest form in which these captions leave most of the frame to be seen. It stays `last`
// while that is nearly right, so that the captions do not change back and forth.
int form_for_crowd(std::span<const Placer::Request> captions, Size frame, int last);

}  // namespace cudavision::overlay
