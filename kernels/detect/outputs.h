// A detector's raw outputs, as one description for every family.
#pragma once

#include <array>
#include <cstdint>

namespace cudavision::detect {

inline constexpr int kMostClasses = 8192;
inline constexpr int kMostCandidates = 1 << 18;  // of one input

// How a family lays out its boxes. C is the number of classes, and N that of the rows.
enum class Layout : std::uint8_t {
  kChannelsFirst,   // [4 + C, N]: centre and size in pixels, then scores
  kWithObjectness,  // [N, 5 + C]: centre and size in pixels, objectness, scores
  kOnGrid,          // the same, but centre and log size in cells of the strides 8, 16 and 32
  kCornerRows,      // [N, 6]: corners in pixels, score, class
  kCentreRows,      // [N, 6]: centre and size in 0..1, score, class
  kCentreScores,    // [N, 4 + C]: centre and size in 0..1, then scores
  kSoftmaxQueries,  // logits [N, C + 1], whose last is for no object; centre and size in 0..1
  kSigmoidQueries,  // logits [N, C], each of which is a candidate; centre and size in 0..1
  kLabelled,        // corners in pixels [N, 4], classes [N] and scores [N]
  kYunet,           // for each of those strides: cls [cells], obj [cells] and bbox [cells, 4]
};

struct Tensor {
  const void* data = nullptr;
  bool is_half = false;  // or float
};

struct Outputs {
  Layout layout = Layout::kChannelsFirst;
  int width = 0;  // of the model's input
  int height = 0;
  int rows = 0;
  int channels = 0;                 // of the first tensor, with any that follow the classes
  int classes = 0;                  // 0 where the model gives each row's class
  std::array<Tensor, 9> tensors{};  // in the layout's order; each holds the whole batch

  [[nodiscard]] constexpr int candidates() const {
    return layout == Layout::kSigmoidQueries ? rows * classes : rows;
  }
};

// Of one stride's grid over the input.
constexpr int cells_along(int length, int stride) { return (length + stride - 1) / stride; }
constexpr int cells_of(int width, int height, int stride) {
  return cells_along(width, stride) * cells_along(height, stride);
}

}  // namespace cudavision::detect
