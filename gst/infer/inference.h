// The base of an element that runs a model. It shares, swaps and feeds the model, whatever its
// task.
#pragma once

#include "element/filter.h"
#include "infer/input_dump.h"
#include "infer/input_pool.h"
#include "infer/shared_model.h"

namespace cudavision {

// What the model looks at: one of the Scene's objects, a tile or the whole frame.
struct Subject {
  std::optional<std::size_t> object;
  Box box;  // within the frame
  std::string label;
};

// What is asked of the model about one frame.
struct Inquiry {
  std::vector<Subject> subjects;
  Size input;                         // of each
  std::shared_ptr<const void> query;  // for the Task
  Appearance appearance;              // of the frame
};

struct InferredFrame {
  std::shared_ptr<const SharedModel> model;
  std::string stream_id;
  Inquiry inquiry;
  bool is_skipped = false;             // for `interval`, and then it has no records
  std::span<const std::byte> records;  // subject after subject
  int batch_size = 0;

  // Adds the fields that every task's messages have. A result may be carried on its own, and
  // then has that field already.
  void post(GstElement* element, OwnedStructure fields, GstClockTime pts) const;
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
  // Reads the task's own settings, and throws if they do not fit the model. Returns whether they
  // have changed so that the last result must not be carried on.
  virtual bool follow_settings(const SharedModel& model) = 0;

  // Two let a stream fill the next batch while its last frame is in the model.
  [[nodiscard]] virtual int frames_ahead(const SharedModel& /*model*/) const { return 2; }

  // These are for the frame that is arriving, with the settings as they are now.
  virtual Inquiry inquire(const Scene& scene) = 0;
  virtual void make_inputs(std::span<const Image> crops, Size size, float* inputs) = 0;
  virtual RecordWriter record_writer() = 0;
  // Throws what the writer would.
  virtual void check_records(const InferredFrame& frame) const = 0;

  [[nodiscard]] const Card& card() const { return model_->card; }
  // Whether `interval` skips the frame that is arriving.
  [[nodiscard]] bool is_skipping() const { return frames_since_run_ > 0; }
  void grow(InputMemory& memory, std::size_t bytes) const;

 private:
  [[nodiscard]] std::chrono::nanoseconds timeout() const;
  void adopt(std::shared_ptr<const SharedModel> model);
  bool follow_model_settings();
  void keep_running(const std::exception& refusal) const;
  std::shared_ptr<Batcher::Job> submit_on_trial(const Image& in);
  std::shared_ptr<InputMemory> borrow_memory(std::size_t inputs);
  std::shared_ptr<Batcher::Job> submit(const Image& in);
  void dump(const float* inputs, const BatchShape& shape);

  ModelSettings tried_;  // the latest
  std::shared_ptr<const SharedModel> model_;
  std::shared_ptr<const SharedModel> replaced_;  // until model_ has given a good result
  std::future<std::shared_ptr<const SharedModel>> loading_;
  std::string stream_id_;  // the stream's own
  GstBuffer* arriving_ = nullptr;
  Inquiry inquiry_;
  int frames_since_run_ = 0;
  bool is_pool_filled_ = false;
  std::optional<InputDump> dump_;
  std::shared_ptr<InputPool> pool_ = std::make_shared<InputPool>();
};

}  // namespace cudavision
