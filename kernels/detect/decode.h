// One function for each layout, and the rules that both back ends judge candidates by.
#pragma once

#include <cuda_fp16.h>

#include "core/portable.h"
#include "detect/detect.h"

namespace cudavision::detect {

// A place in a tensor, which reads like a pointer to floats.
struct Numbers {
  Tensor tensor;
  std::ptrdiff_t first = 0;

  CUDAVISION_PORTABLE Numbers operator+(std::ptrdiff_t count) const {
    return {tensor, first + count};
  }
  CUDAVISION_PORTABLE float operator[](std::ptrdiff_t index) const {
    return tensor.is_half ? __half2float(static_cast<const __half*>(tensor.data)[first + index])
                          : static_cast<const float*>(tensor.data)[first + index];
  }
};

struct BestClass {
  float score;
  int id;
};

// The first of equals. A NaN wins, so that it is noticed.
CUDAVISION_PORTABLE BestClass best_of(Numbers scores, int count, std::ptrdiff_t step) {
  BestClass best{scores[0], 0};
  for (int id = 1; id < count; ++id) {
    if (const float score = scores[id * step]; score > best.score || std::isnan(score)) {
      best = {score, id};
    }
  }
  return best;
}

CUDAVISION_PORTABLE Candidate around(float x, float y, float width, float height, BestClass best) {
  return {x - width / 2, y - height / 2, x + width / 2, y + height / 2, best.score, best.id};
}

CUDAVISION_PORTABLE Candidate around_shares(const Outputs& all, Numbers box, BestClass best) {
  const auto width = static_cast<float>(all.width);
  const auto height = static_cast<float>(all.height);
  return around(box[0] * width, box[1] * height, box[2] * width, box[3] * height, best);
}

CUDAVISION_PORTABLE BestClass given_class(float score, float id) {
  return {score, id >= 0 && id < kMostClasses && id == floorf(id) ? static_cast<int>(id) : -1};
}

// A cell of the grids of strides 8, 16 and 32, which follow each other.
struct Cell {
  CUDAVISION_PORTABLE Cell(const Outputs& all, int row) : index(row) {
    for (; index >= cells_of(all.width, all.height, stride()); ++level) {
      index -= cells_of(all.width, all.height, stride());
    }
  }

  [[nodiscard]] CUDAVISION_PORTABLE int stride() const { return 8 << level; }

  [[nodiscard]] CUDAVISION_PORTABLE Candidate holding(const Outputs& all, Numbers box,
                                                      BestClass best) const {
    const int column = index % cells_along(all.width, stride());
    const int row = index / cells_along(all.width, stride());
    const auto size = static_cast<float>(stride());
    return around((static_cast<float>(column) + box[0]) * size,
                  (static_cast<float>(row) + box[1]) * size, expf(box[2]) * size,
                  expf(box[3]) * size, best);
  }

  int level = 0;
  int index;
};

CUDAVISION_PORTABLE Candidate channels_first(const Outputs& all, std::ptrdiff_t input, int row) {
  const std::ptrdiff_t step = all.rows;
  const Numbers own = Numbers{all.tensors[0]} + input * all.channels * step + row;
  return around(own[0], own[step], own[2 * step], own[3 * step],
                best_of(own + 4 * step, all.classes, step));
}

// Most rows are spared the reading of their classes, as those can only lower the score.
CUDAVISION_PORTABLE BestClass by_objectness(const Outputs& all, Numbers own, float threshold) {
  const BestClass best = own[4] < threshold ? BestClass{1, 0} : best_of(own + 5, all.classes, 1);
  return {own[4] * best.score, best.id};
}

CUDAVISION_PORTABLE BestClass by_softmax(const Outputs& all, Numbers logits) {
  const BestClass best = best_of(logits, all.classes, 1);
  float total = 0;
  for (int id = 0; id <= all.classes; ++id) {
    total += expf(logits[id] - best.score);
  }
  return {1 / total, best.id};
}

CUDAVISION_PORTABLE Candidate sigmoid_query(const Outputs& all, std::ptrdiff_t input, int index) {
  const float logit = Numbers{all.tensors[0]}[input * all.candidates() + index];
  return around_shares(all, Numbers{all.tensors[1]} + (input * all.rows + index / all.classes) * 4,
                       {1 / (1 + expf(-logit)), index % all.classes});
}

CUDAVISION_PORTABLE Candidate yunet(const Outputs& all, std::ptrdiff_t input, int row) {
  const Cell cell(all, row);
  const std::ptrdiff_t at = input * cells_of(all.width, all.height, cell.stride()) + cell.index;
  const float both =
      Numbers{all.tensors[3 * cell.level]}[at] * Numbers{all.tensors[3 * cell.level + 1]}[at];
  return cell.holding(all, Numbers{all.tensors[3 * cell.level + 2]} + 4 * at,
                      {both < 0 ? 0 : sqrtf(both), 0});
}

CUDAVISION_PORTABLE Candidate decode(const Outputs& all, int input, int index, float threshold) {
  const std::ptrdiff_t row = std::ptrdiff_t{input} * all.rows + index;
  const auto own = [&] { return Numbers{all.tensors[0]} + row * all.channels; };
  const auto corners = [&](BestClass best) {
    return Candidate{own()[0], own()[1], own()[2], own()[3], best.score, best.id};
  };
  switch (all.layout) {
    case Layout::kChannelsFirst:
      return channels_first(all, input, index);
    case Layout::kWithObjectness:
      return around(own()[0], own()[1], own()[2], own()[3], by_objectness(all, own(), threshold));
    case Layout::kOnGrid:
      return Cell(all, index).holding(all, own(), by_objectness(all, own(), threshold));
    case Layout::kCornerRows:
      return corners(given_class(own()[4], own()[5]));
    case Layout::kCentreRows:
      return around_shares(all, own(), given_class(own()[4], own()[5]));
    case Layout::kCentreScores:
      return around_shares(all, own(), best_of(own() + 4, all.classes, 1));
    case Layout::kSoftmaxQueries:
      return around_shares(all, Numbers{all.tensors[1]} + row * 4, by_softmax(all, own()));
    case Layout::kSigmoidQueries:
      return sigmoid_query(all, input, index);
    case Layout::kLabelled:
      return corners(given_class(Numbers{all.tensors[2]}[row], Numbers{all.tensors[1]}[row]));
    case Layout::kYunet:
      break;
  }
  return yunet(all, input, index);
}

CUDAVISION_PORTABLE float least_score(const Query& query) {
  return smaller(query.threshold, query.weakest);
}

CUDAVISION_PORTABLE int faults_of(const Candidate& one, const Query& query) {
  constexpr float kOneInHalfPrecision = 1.002F;
  const bool counts = one.score >= query.threshold;
  const bool has_nan = std::isnan(one.left) || std::isnan(one.top) || std::isnan(one.right) ||
                       std::isnan(one.bottom);
  return (std::isnan(one.score) || (counts && has_nan) ? kNotANumber : 0) |
         (one.score > kOneInHalfPrecision ? kScoreAboveOne : 0) |
         (counts && one.class_id < 0 ? kNoSuchClass : 0);
}

// For a candidate with no fault. A weak one with NaN or no class is left out without one.
CUDAVISION_PORTABLE bool passes(const Candidate& one, const Query& query) {
  return one.score >= least_score(query) && one.class_id >= 0 && one.right > one.left &&
         one.bottom > one.top &&
         (query.unwanted_classes[one.class_id / 32] >> one.class_id % 32 & 1U) == 0;
}

CUDAVISION_PORTABLE bool suppresses(const Candidate& a, const Candidate& b, float nms_iou) {
  const float width = smaller(a.right, b.right) - larger(a.left, b.left);
  const float height = smaller(a.bottom, b.bottom) - larger(a.top, b.top);
  if (a.class_id != b.class_id || width <= 0 || height <= 0 || nms_iou >= 1) {
    return false;
  }
  const float areas =
      (a.right - a.left) * (a.bottom - a.top) + (b.right - b.left) * (b.bottom - b.top);
  return width * height / (areas - width * height) > nms_iou;
}

// How many of those that were kept are given.
CUDAVISION_PORTABLE int without_surplus(const Candidate* kept, int count, const Query& query) {
  while (count > larger(query.most_with_weak, 0) && kept[count - 1].score < query.threshold) {
    --count;
  }
  return count;
}

}  // namespace cudavision::detect
