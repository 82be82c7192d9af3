// The base of an element that runs a model. It shares, swaps and feeds the model, whatever its
// task.
#pragma once

#include "common/derived.h"
#include "element/filter.h"
#include "infer/input_dump.h"
#include "infer/input_pool.h"
#include "infer/shared_model.h"
#include "meta/label_set.h"

namespace cudavision {

// What the model looks at: one of the Scene's objects, or else the whole frame.
struct Subject {
  std::optional<std::size_t> object;
  Box box;  // within the frame
  std::string label;
};

struct InferredFrame {
  std::shared_ptr<const SharedModel> model;
  std::string stream_id;
  std::vector<Subject> subjects;
  bool is_skipped = false;             // for `interval`, and then it has no records
  std::span<const std::byte> records;  // subject after subject
  int batch_size = 0;
};

class Inference : public Inspector {
 public:
  void start() override;
  Work prepare(const FrameInfo& frame) override;
  std::shared_ptr<PendingResult> inspect(const Image* in) override;
  [[nodiscard]] Holding holding() const override;

  // Gets the frames in order, on a thread that is not the element's.
  using RecordWriter =
      std::function<void(const InferredFrame& frame, Scene scene, GstClockTime pts)>;

 protected:
  [[nodiscard]] virtual const InferenceSettings& settings() const = 0;
  [[nodiscard]] virtual const Task& task() const = 0;
  // For the frame that is arriving, with the settings as they are now.
  virtual RecordWriter record_writer() = 0;

 private:
  [[nodiscard]] std::chrono::nanoseconds timeout() const;
  bool read_roi_labels();
  void adopt(std::shared_ptr<const SharedModel> model);
  bool follow_model_settings();
  std::vector<Subject> subjects_in(const Scene& scene);
  void grow(InputMemory& memory, std::size_t bytes) const;
  std::shared_ptr<InputMemory> borrow_memory(std::size_t floats);
  std::shared_ptr<Batcher::Job> submit(const Image& in);
  void make_inputs(std::span<const Image> crops, float* inputs);

  ModelSettings tried_;  // the latest
  std::shared_ptr<const SharedModel> model_;
  std::future<std::shared_ptr<const SharedModel>> loading_;
  Derived<std::string, LabelSet> roi_labels_;
  std::string stream_id_;  // the stream's own
  std::vector<Subject> subjects_;
  int frames_since_run_ = 0;
  bool has_warned_of_boxes_ = false;
  bool is_pool_filled_ = false;
  InputMemory scratch_;  // for the card's filters
  std::optional<InputDump> dump_;
  std::shared_ptr<InputPool> pool_ = std::make_shared<InputPool>();
};

}  // namespace cudavision
