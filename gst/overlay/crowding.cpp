#include "overlay/crowding.h"

#include <algorithm>

namespace cudavision::overlay {
namespace {

// It is a crowd if there are more captions than a few, and either they cover this share of the
// frame, or more than a few and this share of them would meet if each stood on its box.
constexpr double kFew = 5;
constexpr double kCoveredShare = 0.12;
constexpr double kMeetingShare = 0.5;
// To grow again, they must stay under this part of those limits for so many seconds.
constexpr double kRoomyPart = 0.7;
constexpr double kRoomySeconds = 2;

bool is_crowd(std::span<const Placer::Request> captions, int form, Size frame, double part) {
  const auto count = static_cast<double>(captions.size());
  if (count <= part * kFew) {
    return false;
  }
  std::vector<Box> boxes;
  double area = 0;
  for (const auto& [box, track, sizes] : captions) {
    const auto [width, height] = sizes.at(form);
    area += area_of(boxes.emplace_back(box.left, box.top - height, box.left + width, box.top));
  }
  const auto meets_another = [&](const Box& box) {
    return std::ranges::any_of(boxes, [&](const Box& other) {
      return !intersection(box, other).is_empty() && &other != &box;
    });
  };
  return area > part * kCoveredShare * frame.width * frame.height ||
         static_cast<double>(std::ranges::count_if(boxes, meets_another)) >
             part * std::max(kFew, kMeetingShare * count);
}

}  // namespace

void Crowding::update(std::span<const Placer::Request> captions, Size frame, double now) {
  while (form_ < Placer::kForms - 1 && is_crowd(captions, form_, frame, 1)) {
    ++form_;
    last_tight_ = now;
  }
  if (form_ == 0 || is_crowd(captions, form_ - 1, frame, kRoomyPart)) {
    last_tight_ = now;
  } else if (now - last_tight_ >= kRoomySeconds) {
    while (form_ > 0 && !is_crowd(captions, form_ - 1, frame, kRoomyPart)) {
      --form_;
    }
    last_tight_ = now;
  }
}

}  // namespace cudavision::overlay
