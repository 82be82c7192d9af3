// The families of detectors, and the input that each one's makers use.
#pragma once

#include <cstdint>

#include "options/option.h"

namespace cudavision {

enum class Head : std::uint8_t {
  kAuto,
  kYolov8,
  kYoloEndToEnd,
  kUltralyticsRtDetr,
  kYolov5,
  kYolox,
  kDetr,
  kRtDetr,
  kRfDetr,
  kTorchvision,
  kYunet,
};

// How a frame is fitted to a detector's input. The last two are for a model that takes any size.
enum class Fit : std::uint8_t {
  kAuto,
  kCrop,
  kStretch,
  kLetterbox,
  kLetterboxTopLeft,
  kShortestSide,
  kOwnSize,
};

enum class Channels : std::uint8_t { kAuto, kRgb, kBgr };

// The first of each is "auto", which a property may hold and a card may not.
Choices head_choices();
Choices fit_choices();
Choices channel_choices();

struct Card;
Card usual_card(Head head);

}  // namespace cudavision
