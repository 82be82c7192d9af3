// One frame on its way through a classifier.
#pragma once

#include "classify/classifier.h"
#include "common/element.h"
#include "common/results.h"

namespace cudavision {

// What is classified: a box, by its place among those on the buffer, or else the whole frame.
struct Subject {
  std::optional<std::size_t> index;
  Box box;  // within the frame
  std::string label;
};

// The latest results, for the frames that are skipped. Only annotate() touches it.
using Recollection = std::vector<std::pair<Box, std::vector<RankedClass>>>;

class Classification : public Finding {
 public:
  struct Parts {
    GstElement* element;
    std::shared_ptr<const Classifier> classifier;
    std::shared_ptr<Batcher::Job> job;  // null if the model has nothing to do
    std::vector<Subject> subjects;
    std::shared_ptr<Recollection> recollection;
    bool is_skipped;
    std::string stream_id;
    int top_k;
    double threshold;
  };

  explicit Classification(Parts parts) : parts_(std::move(parts)) {}

  void wait() override { tell_batcher(&Batcher::wait); }
  void hurry() override { tell_batcher(&Batcher::hurry); }
  void cancel() override { tell_batcher(&Batcher::cancel); }
  void annotate(GstBuffer* out) override;
  void finish_reading() override {
    if (parts_.job) {
      Batcher::wait_for_inputs(*parts_.job);
    }
  }

 private:
  void tell_batcher(void (Batcher::*call)(Batcher::Job&)) const;
  void remember_scores() const;
  void post(const Result& result, GstClockTime pts) const;

  Parts parts_;
};

}  // namespace cudavision
