#include "infer/placement.h"

#include <algorithm>
#include <cmath>

namespace cudavision {
namespace {

constexpr int kOwnSizeStep = 32;

Size scaled(Size size, double scale) {
  return {std::max(static_cast<int>(std::lround(size.width * scale)), 1),
          std::max(static_cast<int>(std::lround(size.height * scale)), 1)};
}

// As in transformers, the longer side rounds down.
Size with_shortest_side(Size picture, int shorter_limit, int longer_limit) {
  const auto [shorter, longer] = std::minmax(picture.width, picture.height);
  Size size = scaled(picture, std::min(1.0 * shorter_limit / shorter, 1.0 * longer_limit / longer));
  (picture.width > picture.height ? size.width : size.height) =
      std::min(shorter_limit * longer / shorter, longer_limit);
  return size;
}

// Of a model that takes any size, before any padding.
Size preferred_size(const Card& card, Fit fit, Size picture) {
  const auto [shorter, longer] = std::minmax(card.input.width, card.input.height);
  return fit == Fit::kShortestSide
             ? with_shortest_side(picture, shorter, longer)
             : scaled(picture,
                      std::min(1.0 * longer / std::max(picture.width, picture.height), 1.0));
}

Fit fit_of(const Card& card) { return card.detector ? card.detector->fit : Fit::kAuto; }

}  // namespace

Size input_size_for(const Card& card, Size picture) {
  if (!card.takes_any_size()) {
    return {card.input.width, card.input.height};
  }
  const Size size = preferred_size(card, fit_of(card), picture);
  const int step = fit_of(card) == Fit::kOwnSize ? kOwnSizeStep : 1;
  return {round_up(size.width, step), round_up(size.height, step)};
}

Box place(const Card& card, Size picture, Size input) {
  const Fit fit = fit_of(card);
  const double across = 1.0 * input.width / picture.width;
  const double down = 1.0 * input.height / picture.height;
  Size size = fit == Fit::kStretch ? input
              : fit == Fit::kCrop  ? scaled(picture, std::max(across, down))
                                   : scaled(picture, std::min(across, down));
  // Otherwise it is a whole frame in an input that was chosen for its tiles.
  if (card.takes_any_size() && input_size_for(card, picture) == input) {
    size = preferred_size(card, fit, picture);
  }
  const bool is_centred = fit == Fit::kCrop || fit == Fit::kLetterbox;
  const int left = is_centred ? (input.width - size.width) / 2 : 0;
  const int top = is_centred ? (input.height - size.height) / 2 : 0;
  return {left, top, left + size.width, top + size.height};
}

}  // namespace cudavision
