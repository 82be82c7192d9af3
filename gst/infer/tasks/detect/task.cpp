#include "infer/tasks/detect/task.h"

#include <algorithm>
#include <cmath>

#include "detect/detect.h"
#include "infer/tasks/detect/describe.h"
#include "infer/tasks/detect/layouts.h"

namespace cudavision {
namespace {

// Two runs are compared by their best scores, as rounding may change the boxes' order.
constexpr detect::Query kForComparison{.most_objects = 16};

detect::Outputs checked_layout(const Card& card, const BatchOutputs& outputs) {
  const DetectorCard detector = card.detector.value_or(DetectorCard{});
  const std::optional<detect::Outputs> layout = layout_of(detector, outputs);
  if (!layout) {
    throw std::runtime_error(std::format("it returns {}, which does not fit head={}",
                                         outputs_as_text(outputs),
                                         head_choices().name_of(static_cast<int>(detector.head))));
  }
  const std::int64_t each = layout->layout == detect::Layout::kSigmoidQueries ? layout->classes : 1;
  if (layout->classes > detect::kMostClasses || each * layout->rows > detect::kMostCandidates) {
    throw std::runtime_error(
        std::format("it returns {}, and the limits are {} classes and {} candidates",
                    outputs_as_text(outputs), detect::kMostClasses, detect::kMostCandidates));
  }
  return *layout;
}

bool have_like_scores(const detect::Found& one, const detect::Found& other) {
  const auto score = [](const detect::Found& found, int index) {
    return index < found.count ? found.objects.at(index).score : 0;
  };
  // Most detectors find next to nothing in a probe, so small scores must count.
  const float tolerance = 1e-4F + 0.2F * score(other, 0);
  for (int index = 0; index < kForComparison.most_objects; ++index) {
    if (std::abs(score(one, index) - score(other, index)) > tolerance) {
      return false;
    }
  }
  return true;
}

class DetectTask : public Task {
 public:
  [[nodiscard]] const char* how_to_get_a_model() const override {
    return "Set `model` to a detector's ONNX file, or make one with `cudavision export "
           "facebook/detr-resnet-50 -o detr.onnx`.";
  }

  [[nodiscard]] WantedOutputs wanted_outputs(const std::string& /*path*/) const override {
    return {.most = 12, .reads_halves = true};  // YuNet has that many
  }

  [[nodiscard]] Description describe(const Evidence& model,
                                     const CardProperties& properties) const override {
    return describe_detector(model, properties);
  }

  [[nodiscard]] RecordFormat check(const Card& card, const BatchOutputs& outputs) const override {
    // The number of torchvision's rows changes from frame to frame.
    return {sizeof(detect::Found), static_cast<std::size_t>(checked_layout(card, outputs).classes),
            card.detector && card.detector->head != Head::kTorchvision};
  }

  [[nodiscard]] std::size_t scratch_bytes(const Card& card,
                                          const BatchOutputs& outputs) const override {
    return detect::scratch_bytes(checked_layout(card, outputs), outputs.shape.count);
  }

  void reduce(const Card& card, const BatchOutputs& outputs, std::span<const void* const> queries,
              std::span<std::byte> records, std::uint8_t* scratch,
              const Executor& executor) const override {
    std::vector<detect::Query> copies(queries.size());
    std::ranges::transform(queries, copies.begin(), [](const void* query) {
      return query != nullptr ? *static_cast<const detect::Query*>(query) : kForComparison;
    });
    find_objects(checked_layout(card, outputs), copies,
                 reinterpret_cast<detect::Found*>(records.data()), scratch, executor);
  }

  [[nodiscard]] bool agree(std::span<const std::byte> found,
                           std::span<const std::byte> expected) const override {
    return std::ranges::equal(records_as<detect::Found>(found), records_as<detect::Found>(expected),
                              have_like_scores);
  }
};

}  // namespace

const Task& detect_task() {
  static const Task& task = *new DetectTask;  // a model may still run as the process ends
  return task;
}

}  // namespace cudavision
