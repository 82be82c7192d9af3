#include "readers/heads.h"

#include "readers/card.h"

namespace cudavision {

Choices head_choices() {
  return {"GstCudaVisionHead",
          {{Head::kAuto, "auto", "As the file tells"},
           {Head::kYolov8, "yolov8", "YOLOv8, YOLO11 and YOLO26, before suppression"},
           {Head::kYoloEndToEnd, "yolo-end-to-end", "A YOLO that selects its own boxes"},
           {Head::kUltralyticsRtDetr, "ultralytics-rtdetr", "RT-DETR, as Ultralytics exports it"},
           {Head::kYolov5, "yolov5", "YOLOv5, with objectness"},
           {Head::kYolox, "yolox", "YOLOX, on its raw grid"},
           {Head::kDetr, "detr", "DETR, with a softmax"},
           {Head::kRtDetr, "rtdetr", "RT-DETR and D-FINE"},
           {Head::kRfDetr, "rf-detr", "RF-DETR"},
           {Head::kTorchvision, "torchvision", "The detectors of torchvision"},
           {Head::kYunet, "yunet", "YuNet, which finds faces"}}};
}

Choices fit_choices() {
  return {"GstCudaVisionFit",
          {{Fit::kAuto, "auto", "As the family's makers do"},
           {Fit::kCrop, "crop", "Keep the aspect and cut off what overhangs"},
           {Fit::kStretch, "stretch", "Give up the aspect"},
           {Fit::kLetterbox, "letterbox", "Keep the aspect and pad on both sides"},
           {Fit::kLetterboxTopLeft, "letterbox-top-left", "Keep the aspect, pad right or below"},
           {Fit::kShortestSide, "shortest-side", "Scale the shorter side to the input's"},
           {Fit::kOwnSize, "own-size", "Keep the size, and pad to multiples of 32"}}};
}

Choices channel_choices() {
  return {"GstCudaVisionChannels",
          {{Channels::kAuto, "auto", "As the family's makers do"},
           {Channels::kRgb, "rgb", "Red first"},
           {Channels::kBgr, "bgr", "Blue first"}}};
}

Card usual_card(Head head) {
  constexpr int kYoloGrey = 114;
  const auto in_units = [head](int width, int height, Fit fit, int padding = 0) {
    return Card{.input = {.width = width, .height = height, .mean = {0, 0, 0}, .std = {1, 1, 1}},
                .detector = DetectorCard{head, fit, Channels::kRgb, padding}};
  };
  const auto in_bgr_bytes = [](Card card) {
    card.input.std.fill(1.0 / UINT8_MAX);
    card.detector->channels = Channels::kBgr;
    return card;
  };
  const auto as_imagenet = [](Card card) {
    card.input = {.width = card.input.width, .height = card.input.height};
    return card;
  };
  switch (head) {
    case Head::kUltralyticsRtDetr:
    case Head::kRtDetr:
      return in_units(640, 640, Fit::kStretch);
    case Head::kYolox:
      return in_bgr_bytes(in_units(640, 640, Fit::kLetterboxTopLeft, kYoloGrey));
    case Head::kDetr:
      return as_imagenet(in_units(1333, 800, Fit::kShortestSide));
    case Head::kRfDetr:
      return as_imagenet(in_units(560, 560, Fit::kStretch));
    case Head::kTorchvision:
      return in_units(1333, 800, Fit::kShortestSide);
    case Head::kYunet:
      return in_bgr_bytes(in_units(1920, 1920, Fit::kOwnSize));
    default:
      return in_units(640, 640, Fit::kLetterbox, kYoloGrey);
  }
}

}  // namespace cudavision
