#include "tensor/options.h"

#include <algorithm>
#include <format>
#include <stdexcept>
#include <vector>

namespace cudavision {
namespace {

void check_range(const char* name, double value, double least, double most) {
  if (std::isnan(value) || value < least || value > most) {
    throw std::invalid_argument(
        std::format("{} is {}, but must be from {} to {}.", name, value, least, most));
  }
}

// In the order of their values.
using Names = std::vector<std::string_view>;
Names names_of(Border /*any*/) { return {"replicate", "reflect101"}; }
Names names_of(SobelOutput /*any*/) { return {"magnitude", "x", "y"}; }
Names names_of(HisteqMethod /*any*/) { return {"global", "clahe"}; }
Names names_of(Interpolation /*any*/) { return {"linear", "nearest"}; }
Names names_of(Cover /*any*/) { return {"outside", "inside"}; }
Names names_of(Resize /*any*/) { return {"crop", "stretch", "letterbox"}; }
Names names_of(ResizeFilter /*any*/) { return {"bilinear", "bicubic"}; }

int index_among(const Names& names, std::string_view setting, std::string_view name) {
  if (const auto found = std::ranges::find(names, name); found != names.end()) {
    return static_cast<int>(found - names.begin());
  }
  std::string all;
  for (const std::string_view each : names) {
    all += std::format("{}\"{}\"", all.empty() ? "" : " or ", each);
  }
  throw std::invalid_argument(std::format("{} is \"{:.40}\", but must be {}.", setting, name, all));
}

}  // namespace

void validate(const SobelParams& params) { check_range("scale", params.scale, 0, kMaxSobelScale); }

void validate(const HisteqParams& params) {
  check_range("The clip limit", params.clip_limit, 0, kMaxClipLimit);
  check_range("tiles", params.tiles, 1, kMaxHisteqTiles);
}

void validate(const ZoomBallParams& params) {
  check_range("zoom", params.zoom, kMinBallZoom, kMaxBallZoom);
  check_range("radius", params.radius, 0, kMaxBallReach);
  check_range("The centre's x", params.center_x, -kMaxBallReach, kMaxBallReach);
  check_range("The centre's y", params.center_y, -kMaxBallReach, kMaxBallReach);
}

void validate(const MaskParams& params) {
  for (const double component : params.color) {
    check_range("A part of color", component, 0, 1);
  }
}

template <class Enum>
Enum choice_named(std::string_view setting, std::string_view name) {
  return static_cast<Enum>(index_among(names_of(Enum{}), setting, name));
}

template Border choice_named(std::string_view, std::string_view);
template SobelOutput choice_named(std::string_view, std::string_view);
template HisteqMethod choice_named(std::string_view, std::string_view);
template Interpolation choice_named(std::string_view, std::string_view);
template Cover choice_named(std::string_view, std::string_view);
template Resize choice_named(std::string_view, std::string_view);
template ResizeFilter choice_named(std::string_view, std::string_view);

}  // namespace cudavision
