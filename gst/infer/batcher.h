// Gathers the inputs of any number of streams into batches for one model, which lives on the
// batcher's own thread. It knows nothing of GStreamer or CUDA, nor what a record holds.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <future>
#include <map>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "infer/model_input.h"

namespace cudavision {

class Batcher {
 public:
  using Clock = std::chrono::steady_clock;

  // One frame's inputs, which have one size.
  struct Request {
    const void* stream = nullptr;  // tells streams apart, and is never read
    std::vector<ModelInput> inputs;
    // Returns when the frame has been read. It also keeps alive what the inputs point to.
    std::function<void()> wait_for_inputs;
    // It waits for a batch of this size. With 0, it waits for the streams that are about to send.
    int batch_size = 0;
    Clock::duration timeout{};
  };

  class Job;

  // Waits for a batch, and gives a record of the same size for each input.
  using Finish = std::function<std::span<const std::byte>()>;

  struct Worker {
    std::size_t most_batch;
    std::size_t most_pixels;  // of a batch of more than one
    std::function<Finish(std::span<const ModelInput> inputs)> start;
    // Whether `start` returns at once, and may be called while one earlier batch is unfinished.
    bool can_overlap = false;
    // Where no request names a size, a batch starts with this many inputs, and takes a multiple.
    std::size_t step = SIZE_MAX;
  };

  // `load` runs on the batcher's thread, where the worker also ends.
  explicit Batcher(std::function<Worker()> load);
  ~Batcher();
  Batcher(const Batcher&) = delete;
  Batcher& operator=(const Batcher&) = delete;

  // Throws what `load` threw. Only after that may anything else be called.
  void wait_until_loaded() const { loaded_.get(); }

  std::shared_ptr<Job> submit(Request request);
  void hurry(Job& job);
  void cancel(Job& job);
  // Returns when the job is done or cancelled.
  void wait(Job& job);
  static void wait_for_inputs(const Job& job);

  // These are for a job that is done.
  struct Outcome {
    std::vector<std::byte> records;  // input after input
    int batch_size = 0;              // of the batch that held its last input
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
  struct Batch {
    std::vector<Part> parts;
    std::vector<ModelInput> inputs;
    Finish finish;
    std::exception_ptr error;
  };

  void serve(const Worker& worker);
  [[nodiscard]] Clock::time_point next_batch_time(const Worker& worker) const;
  [[nodiscard]] std::size_t expected_streams(Clock::duration timeout) const;
  [[nodiscard]] std::size_t waiting_inputs() const;
  Batch take_batch(const Worker& worker);
  // These two unlock the mutex while the model works.
  Batch start_batch(const Worker& worker, std::unique_lock<std::mutex>& lock);
  static void hand_out(Batch batch, std::unique_lock<std::mutex>& lock);

  std::shared_future<void> loaded_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::shared_ptr<Job>> waiting_;
  std::map<const void*, Pace> paces_;
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace cudavision
