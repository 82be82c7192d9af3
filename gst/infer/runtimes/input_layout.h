// The order of the axes in a model's input, and the number of its channels.
#pragma once

#include "infer/runtime.h"

namespace cudavision {

struct InputLayout {
  bool is_nhwc = false;
  int channels = 3;

  // Nothing, if that is no shape of pictures. A side is negative where any size will do.
  static std::optional<InputLayout> of(std::span<const std::int64_t> shape) {
    if (shape.size() != 4) {
      return std::nullopt;
    }
    for (const int axis : {1, 3}) {
      if (shape[axis] == 1 || shape[axis] == 3) {
        return InputLayout{axis == 3, static_cast<int>(shape[axis])};
      }
    }
    return shape[1] < 0 ? std::optional(InputLayout{}) : std::nullopt;
  }

  [[nodiscard]] std::vector<std::int64_t> shape_for(const BatchShape& batch) const {
    std::vector<std::int64_t> shape{batch.count, batch.input.height, batch.input.width};
    shape.insert(is_nhwc ? shape.end() : shape.begin() + 1, channels);
    return shape;
  }

  // Notes what a file's shape leaves no choice in.
  void fix_sizes(std::span<const std::int64_t> shape, ModelFile& file) const {
    const auto sides = shape.subspan(is_nhwc ? 1 : 2, 2);
    if (shape[0] > 0) {
      file.batch = static_cast<int>(shape[0]);
    }
    if (sides[0] > 0 && sides[1] > 0) {
      file.input = {static_cast<int>(sides[1]), static_cast<int>(sides[0])};
    }
  }
};

}  // namespace cudavision
