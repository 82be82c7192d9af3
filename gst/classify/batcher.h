// Gathers the inputs of any number of streams into batches for one model, which lives on the
// batcher's own thread. It knows nothing of GStreamer or CUDA.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <future>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "classify/model.h"

namespace cudavision {

class Batcher {
 public:
  using Clock = std::chrono::steady_clock;

  // One frame's inputs.
  struct Request {
    const void* stream = nullptr;  // tells streams apart, and is never read
    std::vector<const float*> inputs;
    // Returns when the inputs are written. It also keeps their memory alive.
    std::function<void()> wait_for_inputs;
    // It waits for a batch of this size. With 0, it waits for the streams that are about to send.
    int batch_size = 0;
    Clock::duration timeout{};
  };

  class Job;

  // `load` runs on the batcher's thread, and returns a model that is warmed up.
  explicit Batcher(std::function<std::unique_ptr<Model>()> load);
  ~Batcher();
  Batcher(const Batcher&) = delete;
  Batcher& operator=(const Batcher&) = delete;

  // Waits for `load`, and throws what it threw. Only after that may anything else be called.
  [[nodiscard]] const ModelFacts& facts() const;

  std::shared_ptr<Job> submit(Request request);
  void hurry(Job& job);
  void cancel(Job& job);
  // Returns when the job is done or cancelled.
  void wait(Job& job);
  static void wait_for_inputs(const Job& job);

  // These are for a job that is done.
  struct Outcome {
    std::vector<float> scores;  // input after input
    int batch_size = 0;         // of the batch that held its last input
  };
  // Throws what the model threw.
  static const Outcome& outcome_of(const Job& job);

 private:
  // How quickly a stream's frames come.
  struct Pace {
    Clock::time_point latest;
    Clock::duration gap = Clock::duration::max();
  };
  struct Part {
    std::shared_ptr<Job> job;
    std::size_t count;
  };

  void serve(Model& model);
  [[nodiscard]] Clock::time_point next_batch_time() const;
  [[nodiscard]] std::size_t expected_streams(Clock::duration timeout) const;
  std::vector<Part> take_batch(std::vector<const float*>& inputs);
  void hand_out(const std::vector<Part>& batch, std::span<const float> scores,
                const std::exception_ptr& error) const;

  std::shared_future<ModelFacts> facts_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::shared_ptr<Job>> waiting_;
  std::map<const void*, Pace> paces_;
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace cudavision
