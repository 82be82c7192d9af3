#include "infer/tasks/detect/layouts.h"

#include <algorithm>
#include <limits>

namespace cudavision {
namespace {

using OutputLayout = detect::Layout;
using MaybeLayout = std::optional<detect::Outputs>;

constexpr std::array kStrides{8, 16, 32};
constexpr int kChosenRow = 6;  // a box, its score and its class

int cells_in(Size input) {
  int cells = 0;
  for (const int stride : kStrides) {
    cells += detect::cells_of(input.width, input.height, stride);
  }
  return cells;
}

detect::Tensor numbers_of(const OutputTensor& tensor) { return {tensor.data, tensor.is_half}; }

// A tensor of [batch, rows, channels].
struct Table {
  int rows = 0;
  int channels = 0;
  detect::Tensor data;
};

Table table_of(const OutputTensor& tensor, int batch) {
  const std::vector<std::int64_t>& shape = tensor.shape;
  return shape.size() == 3 && shape[0] == batch &&
                 std::ranges::max(shape) <= std::numeric_limits<int>::max()
             ? Table{static_cast<int>(shape[1]), static_cast<int>(shape[2]), numbers_of(tensor)}
             : Table{};
}

Table table_at(const BatchOutputs& outputs, std::size_t index) {
  return index < outputs.tensors.size() ? table_of(outputs.tensors[index], outputs.shape.count)
                                        : Table{};
}

const OutputTensor* named(const BatchOutputs& outputs, std::string_view name) {
  const auto found = std::ranges::find(outputs.tensors, name, &OutputTensor::name);
  return found != outputs.tensors.end() ? &*found : nullptr;
}

// A segmentation model's second output is its masks, and each box has a weight for each.
int mask_weights_in(const BatchOutputs& outputs) {
  return outputs.tensors.size() == 2 && outputs.tensors[1].shape.size() == 4
             ? static_cast<int>(outputs.tensors[1].shape[1])
             : 0;
}

MaybeLayout with_class_scores(OutputLayout layout, Table table, const DetectorCard& detector,
                              const BatchOutputs& outputs) {
  const bool has_objectness =
      layout == OutputLayout::kWithObjectness || layout == OutputLayout::kOnGrid;
  const int after_box = table.channels - (has_objectness ? 5 : 4);
  const int classes =
      detector.classes > 0 ? detector.classes : after_box - mask_weights_in(outputs);
  if (classes < 1 || classes > after_box) {
    return std::nullopt;
  }
  return {{.layout = layout,
           .rows = table.rows,
           .channels = table.channels,
           .classes = classes,
           .tensors = {table.data}}};
}

MaybeLayout chosen_rows(OutputLayout layout, const DetectorCard& detector,
                        const BatchOutputs& outputs) {
  const Table table = table_at(outputs, 0);
  if (table.channels < kChosenRow ||
      (table.channels != kChosenRow + mask_weights_in(outputs) && detector.classes == 0)) {
    return std::nullopt;
  }
  return {
      {.layout = layout, .rows = table.rows, .channels = table.channels, .tensors = {table.data}}};
}

MaybeLayout queries(OutputLayout layout, const BatchOutputs& outputs) {
  Table logits = table_at(outputs, 0);
  Table boxes = table_at(outputs, 1);
  const std::string& first = outputs.tensors.front().name;
  if (boxes.channels != 4 || first == "dets" || first.ends_with("boxes")) {
    std::swap(logits, boxes);
  }
  const int classes = logits.channels - (layout == OutputLayout::kSoftmaxQueries ? 1 : 0);
  if (boxes.channels != 4 || boxes.rows != logits.rows || classes < 1) {
    return std::nullopt;
  }
  return {{.layout = layout,
           .rows = logits.rows,
           .channels = logits.channels,
           .classes = classes,
           .tensors = {logits.data, boxes.data}}};
}

// torchvision's have no axis for the batch.
MaybeLayout labelled(const BatchOutputs& outputs, bool has_batch) {
  const OutputTensor* boxes = named(outputs, "boxes");
  const OutputTensor* labels = named(outputs, "labels");
  const OutputTensor* scores = named(outputs, "scores");
  if (boxes == nullptr || labels == nullptr || scores == nullptr) {
    return std::nullopt;
  }
  std::vector<std::int64_t> shape = scores->shape;
  if (shape.size() != (has_batch ? 2 : 1) || (has_batch ? shape[0] : 1) != outputs.shape.count ||
      labels->shape != shape) {
    return std::nullopt;
  }
  const auto rows = static_cast<int>(shape.back());
  shape.push_back(4);
  if (boxes->shape != shape) {
    return std::nullopt;
  }
  return {{.layout = OutputLayout::kLabelled,
           .rows = rows,
           .channels = 4,
           .tensors = {numbers_of(*boxes), numbers_of(*labels), numbers_of(*scores)}}};
}

MaybeLayout yunet_grids(const BatchOutputs& outputs) {
  const Size input = outputs.shape.input;
  detect::Outputs all{.layout = OutputLayout::kYunet, .rows = cells_in(input), .classes = 1};
  for (std::size_t index = 0; const int stride : kStrides) {
    for (const auto& [kind, channels] : {std::pair{"cls", 1}, {"obj", 1}, {"bbox", 4}}) {
      const OutputTensor* tensor = named(outputs, std::format("{}_{}", kind, stride));
      const Table table = tensor != nullptr ? table_of(*tensor, outputs.shape.count) : Table{};
      if (table.channels != channels ||
          table.rows != detect::cells_of(input.width, input.height, stride)) {
        return std::nullopt;
      }
      all.tensors.at(index++) = table.data;
    }
  }
  return all;
}

MaybeLayout without_size(const DetectorCard& detector, const BatchOutputs& outputs) {
  const Table first = table_at(outputs, 0);
  switch (detector.head) {
    case Head::kYolov8:
      return with_class_scores(OutputLayout::kChannelsFirst,
                               {first.channels, first.rows, first.data}, detector, outputs);
    case Head::kYolov5:
      return with_class_scores(OutputLayout::kWithObjectness, first, detector, outputs);
    case Head::kYolox:
      return first.rows == cells_in(outputs.shape.input)
                 ? with_class_scores(OutputLayout::kOnGrid, first, detector, outputs)
                 : std::nullopt;
    case Head::kYoloEndToEnd:
      return chosen_rows(OutputLayout::kCornerRows, detector, outputs);
    case Head::kUltralyticsRtDetr:
      return detector.classes > 0 || (first.channels != kChosenRow && first.rows > first.channels)
                 ? with_class_scores(OutputLayout::kCentreScores, first, detector, outputs)
                 : chosen_rows(OutputLayout::kCentreRows, detector, outputs);
    case Head::kDetr:
      return queries(OutputLayout::kSoftmaxQueries, outputs);
    case Head::kRtDetr:
    case Head::kRfDetr:
      return named(outputs, "scores") != nullptr ? labelled(outputs, true)
                                                 : queries(OutputLayout::kSigmoidQueries, outputs);
    case Head::kTorchvision:
      return labelled(outputs, false);
    case Head::kYunet:
      return yunet_grids(outputs);
    case Head::kAuto:
      break;
  }
  return std::nullopt;
}

// For a model whose first output holds all.
std::vector<Head> heads_for_table(Table table, Size input, int mask_weights, std::size_t labels) {
  const int cells = cells_in(input);
  const int channels = table.channels - mask_weights;
  const bool has_anchors =
      table.rows == 3 * cells ||
      table.rows == 3 * (cells + detect::cells_of(input.width, input.height, 64));
  if (table.rows > 4 && table.rows < table.channels) {
    return {Head::kYolov8};
  }
  std::vector<Head> heads;
  if (channels > 5 && (has_anchors || table.rows == cells)) {
    heads.push_back(Head::kYolov5);
  }
  if (channels > 5 && table.rows == cells) {
    heads.push_back(Head::kYolox);
  }
  if (channels == kChosenRow && (!has_anchors || labels != 1)) {
    heads.insert(heads.end(), {Head::kYoloEndToEnd, Head::kUltralyticsRtDetr});
  }
  return heads;
}

}  // namespace

MaybeLayout layout_of(const DetectorCard& detector, const BatchOutputs& outputs) {
  MaybeLayout layout = without_size(detector, outputs);
  if (layout) {
    layout->width = outputs.shape.input.width;
    layout->height = outputs.shape.input.height;
  }
  return layout;
}

std::vector<Head> heads_that_fit(const BatchOutputs& outputs, const ModelFile& file,
                                 std::size_t labels) {
  if (yunet_grids(outputs)) {
    return {Head::kYunet};
  }
  if (labelled(outputs, false)) {
    return {Head::kTorchvision};
  }
  if (labelled(outputs, true) && std::ranges::count(file.input_names, kTargetSizesInput) > 0) {
    return {Head::kRtDetr};
  }
  if (queries(OutputLayout::kSigmoidQueries, outputs)) {
    return named(outputs, "dets") != nullptr && named(outputs, "labels") != nullptr
               ? std::vector{Head::kRfDetr}
               : std::vector{Head::kDetr, Head::kRtDetr, Head::kRfDetr};
  }
  return heads_for_table(table_at(outputs, 0), outputs.shape.input, mask_weights_in(outputs),
                         labels);
}

bool needs_no_suppression(Head head) {
  return std::ranges::count(std::array{Head::kYolov8, Head::kYolov5, Head::kYolox, Head::kYunet},
                            head) == 0;
}

std::string outputs_as_text(const BatchOutputs& outputs) {
  std::string text;
  for (const OutputTensor& tensor : outputs.tensors) {
    text += std::format("{}{}{}{}", text.empty() ? "" : " and ", tensor.name,
                        tensor.name.empty() ? "" : " ", shape_as_text(tensor.shape));
  }
  return text;
}

}  // namespace cudavision
