// cudadetect.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>

#include "common/derived.h"
#include "detect/detect.h"
#include "elements.h"
#include "infer/placement.h"
#include "infer/tasks/detect/detections.h"
#include "infer/tasks/detect/layouts.h"
#include "infer/tasks/detect/task.h"
#include "infer/tasks/detect/tiles.h"
#include "meta/label_set.h"
#include "meta/weak_boxes.h"
#include "preprocess/plan.h"

namespace cudavision {
namespace {

// All that decides which of a model's boxes come out.
struct Selection {
  double threshold = 0.5;
  std::string classes;
  double nms_iou = 0.5;
  int max_objects = 300;

  bool operator==(const Selection&) const = default;
};

// NOLINTNEXTLINE(misc-multiple-inheritance): both are plain data
struct DetectSettings : InferenceSettings, Selection {
  std::string tiles = "1";
};

// A float is above the result exactly if it is above `limit`.
float rounded_down(double limit) {
  const auto nearest = static_cast<float>(limit);
  return nearest > limit ? std::nextafter(nearest, 0.F) : nearest;
}

void keep_only(const LabelSet& wanted, const SharedModel& model, detect::Query& query) {
  const std::vector<std::string>& labels = *model.possible_labels;
  if (const std::optional<std::string> unknown = wanted.first_missing_from(labels)) {
    std::string list;
    for (const std::string& label : labels) {
      list += (list.empty() ? "" : ", ") + label;
    }
    throw std::invalid_argument(std::format(
        R"(classes holds "{}", but the model "{}" has no such class. {})", *unknown, model.path,
        model.card.labels.empty() ? "Its classes have no names, so give numbers, or set `labels`."
                                  : std::format("It has: {:.1000}.", list)));
  }
  for (std::size_t id = 0; id < std::min<std::size_t>(labels.size(), detect::kMostClasses); ++id) {
    query.unwanted_classes.at(id / 32) |= wanted.matches(labels[id]) ? 0 : 1U << id % 32;
  }
}

detect::Query query_for(const Selection& selection, const SharedModel& model) {
  const bool is_chosen = model.card.detector && needs_no_suppression(model.card.detector->head);
  detect::Query query{static_cast<float>(selection.threshold),
                      is_chosen ? 1 : rounded_down(selection.nms_iou), selection.max_objects};
  if (const LabelSet wanted(selection.classes, "classes"); !wanted.is_empty()) {
    keep_only(wanted, model, query);
  }
  return query;
}

// Weak boxes fill each view of a frame only up to its share of what may go to the host.
detect::Query with_weak_boxes(detect::Query query, double weakest, std::size_t views) {
  constexpr std::size_t kMostBytes = 64000;
  query.weakest = static_cast<float>(weakest);
  query.most_with_weak = static_cast<int>((kMostBytes / views - offsetof(detect::Found, objects)) /
                                          sizeof(detect::Candidate));
  return query;
}

class Detect : public WithSettings<Inference, DetectSettings> {
 public:
  static constexpr ElementNames kNames{
      "cudadetect", "GstCudaDetect", "CUDA object detector", "Filter/Analyzer/Video/Hardware",
      "Finds objects with an ONNX or PyTorch model, and passes the video on untouched"};

  static void declare(Properties<Settings>& table) {
    table.inherit<InferenceSettings>(inference_properties());
    table.number("threshold", &Settings::threshold, 0, 1, "The least confidence that is reported");
    table.text("classes", &Settings::classes,
               "The labels to keep, separated by commas (default: all)");
    table.number("nms-iou", &Settings::nms_iou, 0, 1,
                 "A box goes if it overlaps a better one of its class by more than this");
    table.number("max-objects", &Settings::max_objects, 1, detect::kMostObjects,
                 "How many objects a frame gives at most");
    table.text("tiles", &Settings::tiles,
               "For small objects: also look at the frame in these columns and rows, such as 3x2");
    table.choice("head", &Settings::head, head_choices(), "For a model with no card: its family");
    table.number(
        "input-width", &Settings::input_width, 0, kMaxInputDimension,
        "For a model with no card: the width of its input (0: the file's or the family's)");
    table.number(
        "input-height", &Settings::input_height, 0, kMaxInputDimension,
        "For a model with no card: the height of its input (0: the file's or the family's)");
    table.choice("resize", &Settings::fit, fit_choices(),
                 "For a model with no card: how the frame is fitted to its input");
    table.choice("channels", &Settings::channels, channel_choices(),
                 "For a model with no card: their order in its input");
    table.number("padding", &Settings::padding, -1, UINT8_MAX,
                 "For a model with no card: the grey around the frame (-1: the family's)");
    table.text("mean", &Settings::mean,
               "For a model with no card: subtracted from R, G, B in 0..1 (default: the family's)");
    table.text("std", &Settings::std,
               "For a model with no card: divides R, G, B after the mean (default: the family's)");
  }

  Work prepare(const FrameInfo& frame) override {
    // A tracker can be linked or changed at any time.
    if (const GstClockTime now = gst_util_get_timestamp();
        frame.follows_break || now >= next_asking_) {
      next_asking_ = now + GST_SECOND;
      const double before = std::exchange(weakest_, weakest_wanted_after(element()));
      if (weakest_ != before) {
        log_decision(element(), std::format("weak boxes for a tracker: from {}", weakest_));
      }
    }
    return Inference::prepare(frame);
  }

 protected:
  [[nodiscard]] const Task& task() const override { return detect_task(); }

  bool follow_settings(const SharedModel& model) override {
    const bool has_new_tiles = grid_.update(settings().tiles, parse_tiles);
    return query_.update({settings(), &model}, [&](const auto& wanted) {
      return query_for(wanted.first, model);
    }) || has_new_tiles;
  }

  // A detector is about as fast as the decoders, and with fewer each would wait for the other.
  [[nodiscard]] int frames_ahead(const SharedModel& model) const override {
    return model.loaded->facts.is_on_gpu ? 4 : 2;
  }

  Inquiry inquire(const Scene& /*scene*/) override {
    Inquiry inquiry{.appearance = appearance()};
    for (const Box& part : parts_of({shape().width(), shape().height()}, *grid_)) {
      inquiry.subjects.push_back({std::nullopt, part});
      inquiry.input = input_size_for(card(), appearance().shown({part.width(), part.height()}));
    }
    inquiry.query = std::make_shared<const detect::Query>(
        with_weak_boxes(*query_, weakest_, inquiry.subjects.size()));
    return inquiry;
  }

  void make_inputs(std::span<const Image> crops, Size size, float* inputs) override {
    const DetectorCard detector = card().detector.value_or(DetectorCard{});
    PreprocessParams params = card().input;
    params.width = size.width;
    params.height = size.height;
    std::vector<PreprocessPlan> plans;
    for (const Image& crop : crops) {
      const Size shown = appearance().shown({crop.width(), crop.height()});
      PreprocessPlan& plan =
          plans.emplace_back(crop, params, place(card(), shown, size), appearance().tone_map);
      plan.padding = static_cast<float>(detector.padding) / UINT8_MAX;
      plan.is_bgr = detector.channels == Channels::kBgr;
    }
    preprocess(plans, inputs, executor());
  }

  void check_records(const InferredFrame& frame) const override { detections_in(frame, 0); }

  RecordWriter record_writer() override {
    return [element = element(), most = settings().max_objects, latest = latest_](
               const InferredFrame& frame, Scene scene, GstClockTime pts) {
      DetectorResults results =
          frame.is_skipped ? DetectorResults{.detections = *latest} : detections_in(frame, most);
      *latest = results.detections;
      results.detector = GST_ELEMENT_NAME(element);
      results.stream_id = frame.stream_id;
      results.is_carried = frame.is_skipped;
      results.labels = frame.model->possible_labels;
      frame.post(element, results.to_structure("cudadetect"), pts);
      scene.add_detections(std::move(results));
    };
  }

 private:
  Derived<std::string, TileGrid> grid_;
  Derived<std::pair<Selection, const SharedModel*>, detect::Query> query_;
  double weakest_ = 1;
  GstClockTime next_asking_ = 0;
  // For the frames that are skipped.
  std::shared_ptr<std::vector<Detection>> latest_ = std::make_shared<std::vector<Detection>>();
};

}  // namespace

bool register_detect(GstPlugin* plugin) { return register_element<Detect>(plugin); }

}  // namespace cudavision
