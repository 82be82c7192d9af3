#include "infer/tasks/detect/describe.h"

#include <algorithm>

#include "infer/tasks/detect/layouts.h"
#include "readers/ultralytics.h"

namespace cudavision {
namespace {

constexpr const char* kIsClassifier = "is a classifier. Give it to cudaclassify.";

bool gives_only_scores(const BatchOutputs& outputs) {
  const std::vector<std::int64_t>& shape = outputs.tensors.front().shape;
  return outputs.tensors.size() == 1 && !shape.empty() &&
         std::ranges::count_if(std::span(shape).subspan(1), [](auto size) { return size != 1; }) <
             2;
}

// A wrong guess would give plausible, wrong boxes.
Head only_head_that_fits(const Evidence& model, const BatchOutputs& sample, std::size_t labels) {
  const std::vector<Head> heads = heads_that_fit(sample, model.file, labels);
  if (heads.size() == 1) {
    return heads.front();
  }
  if (gives_only_scores(sample)) {
    throw model_error(model.path, kIsClassifier);
  }
  std::string names;
  for (const Choice& choice : head_choices().all) {
    if (heads.empty() ? choice.value != 0
                      : std::ranges::count(heads, static_cast<Head>(choice.value)) > 0) {
      names += std::format("{}{}", names.empty() ? "" : ", ", choice.name);
    }
  }
  throw model_error(model.path,
                    std::format("returns {}, which does not tell its family. Set `head` to {} {}.",
                                outputs_as_text(sample),
                                heads.empty() ? "its own, if that is one of" : "one of", names));
}

Head head_of(const Evidence& model, const CardProperties& properties,
             const UltralyticsExport& said) {
  if (said.task == "classify") {
    throw model_error(model.path, kIsClassifier);
  }
  if (said.task == "obb") {
    throw model_error(model.path,
                      "gives turned boxes (task obb), and cudadetect reads only upright ones. "
                      "Export a model of the task detect.");
  }
  return properties.head != Head::kAuto ? properties.head
         : said.head != Head::kAuto     ? said.head
         : model.sample ? only_head_that_fits(model, *model.sample, said.labels.size())
                        : Head::kAuto;
}

void apply_properties(const CardProperties& given, PreprocessParams& input,
                      DetectorCard& detector) {
  input.width = given.input_width > 0 ? given.input_width : input.width;
  input.height = given.input_height > 0 ? given.input_height : input.height;
  input.mean = given.mean.empty() ? input.mean : parse_channels("mean", given.mean);
  input.std = given.std.empty() ? input.std : parse_channels("std", given.std);
  detector.fit = given.fit == Fit::kAuto ? detector.fit : given.fit;
  detector.channels = given.channels == Channels::kAuto ? detector.channels : given.channels;
  detector.padding = given.padding < 0 ? detector.padding : given.padding;
}

Description by_its_card(const Evidence& model, const Card& card, const CardProperties& properties) {
  if (!card.detector) {
    throw model_error(model.path, kIsClassifier);
  }
  Description described{card, "its card"};
  if (properties != CardProperties{} && properties != CardProperties{.head = card.detector->head}) {
    described.warnings.emplace_back(
        "The model has a card, which holds over head, input-width, input-height, resize, "
        "channels, padding, mean and std.");
  }
  return described;
}

}  // namespace

Description describe_detector(const Evidence& model, const CardProperties& properties) {
  if (model.card) {
    return by_its_card(model, *model.card, properties);
  }
  const UltralyticsExport said = read_ultralytics(model.file.metadata, model.path);
  const Head head = head_of(model, properties, said);
  Description described{usual_card(head), "its family"};
  PreprocessParams& input = described.card.input;
  DetectorCard detector = described.card.detector.value_or(DetectorCard{});
  const auto take_size = [&](Size size, const char* origin) {
    input.width = size.width;
    input.height = size.height;
    described.origin = origin;
  };

  described.card.labels = head == Head::kYunet ? std::vector<std::string>{"face"} : said.labels;
  if (said.task == "segment" || said.task == "pose" ||
      (head == Head::kUltralyticsRtDetr && said.is_before_8_4)) {
    detector.classes = static_cast<int>(said.labels.size());
  }
  described.most_batch = said.most_batch;
  if (said.head != Head::kAuto && said.head != head) {
    described.warnings.push_back(std::format(
        "The model's metadata says that its head is {}. With another, its boxes are likely wrong.",
        head_choices().name_of(static_cast<int>(said.head))));
  }
  if (said.input) {
    take_size(*said.input, "its metadata");
  }
  apply_properties(properties, input, detector);
  const bool has_given_size = properties.input_width > 0 || properties.input_height > 0;
  described.origin = has_given_size ? "the properties" : described.origin;
  if (const std::optional<Size> fixed = model.file.input) {
    if (has_given_size && *fixed != Size{input.width, input.height}) {
      described.warnings.push_back(
          std::format("The model takes only {}x{}, which holds over input-width and input-height.",
                      fixed->width, fixed->height));
    }
    take_size(*fixed, "the file");
    detector.fit = detector.fit == Fit::kOwnSize        ? Fit::kLetterboxTopLeft
                   : detector.fit == Fit::kShortestSide ? Fit::kStretch
                                                        : detector.fit;
  }
  described.card.detector = detector;
  validate(input);
  return described;
}

}  // namespace cudavision
