#include "infer/batcher.h"

#include <pthread.h>

#include <algorithm>
#include <optional>

namespace cudavision {

// The batcher's mutex guards all but the request.
class Batcher::Job {
 public:
  explicit Job(Request made_from)
      : request(std::move(made_from)), deadline(Clock::now() + request.timeout) {}

  [[nodiscard]] std::size_t untaken() const { return request.inputs.size() - taken; }

  const Request request;
  Clock::time_point deadline;
  std::size_t taken = 0;
  bool is_over = false;
  std::condition_variable ended;
  Outcome outcome;
  std::exception_ptr error;
};

Batcher::Batcher(std::function<Worker()> load) {
  std::promise<std::size_t> loaded;
  most_batch_ = loaded.get_future();
  thread_ = std::thread([this, load = std::move(load), loaded = std::move(loaded)]() mutable {
    pthread_setname_np(pthread_self(), "cudavision-net");
    Worker worker{};
    try {
      worker = load();
    } catch (const std::exception&) {
      loaded.set_exception(std::current_exception());
      return;
    }
    loaded.set_value(worker.most_batch);
    serve(worker);
  });
}

Batcher::~Batcher() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

std::shared_ptr<Batcher::Job> Batcher::submit(Request request) {
  auto job = std::make_shared<Job>(std::move(request));
  const std::scoped_lock lock(mutex_);
  const Clock::time_point now = Clock::now();
  // Streams leave without a word.
  std::erase_if(paces_, [&](const auto& entry) {
    return now - entry.second.latest > std::chrono::minutes(1);
  });
  if (const auto [entry, is_new] = paces_.try_emplace(job->request.stream, now); !is_new) {
    entry->second = {now, now - entry->second.latest};
  }
  waiting_.push_back(job);
  changed_.notify_one();
  return job;
}

void Batcher::hurry(Job& job) {
  const std::scoped_lock lock(mutex_);
  job.deadline = {};
  changed_.notify_one();
}

void Batcher::cancel(Job& job) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(waiting_, [&](const auto& other) { return other.get() == &job; });
  job.is_over = true;
  job.ended.notify_all();
}

void Batcher::wait(Job& job) {
  std::unique_lock lock(mutex_);
  job.ended.wait(lock, [&] { return job.is_over; });
}

void Batcher::wait_for_inputs(const Job& job) { job.request.wait_for_inputs(); }

const Batcher::Outcome& Batcher::outcome_of(const Job& job) {
  if (job.error) {
    std::rethrow_exception(job.error);
  }
  return job.outcome;
}

void Batcher::serve(const Worker& worker) {
  std::vector<ModelInput> inputs;
  std::unique_lock lock(mutex_);
  while (!is_stopping_) {
    if (waiting_.empty()) {
      changed_.wait(lock);
      continue;
    }
    if (const Clock::time_point time = next_batch_time(); time > Clock::now()) {
      changed_.wait_until(lock, time);
      continue;
    }
    const std::vector<Part> batch = take_batch(worker, inputs);
    lock.unlock();
    std::span<const std::byte> records;
    std::exception_ptr error;
    try {
      for (const Part& part : batch) {
        wait_for_inputs(*part.job);
      }
      records = worker.run(inputs);
    } catch (const std::exception&) {
      error = std::current_exception();
    }
    lock.lock();
    hand_out(batch, inputs.size(), records, error);
  }
}

Batcher::Clock::time_point Batcher::next_batch_time() const {
  std::size_t inputs = 0;
  std::size_t enough = most_batch_.get();
  Clock::time_point deadline = Clock::time_point::max();
  std::optional<Clock::duration> automatic_timeout;
  for (const auto& job : waiting_) {
    const Request& request = job->request;
    inputs += job->untaken();
    deadline = std::min(deadline, job->deadline);
    if (request.batch_size > 0) {
      enough = std::min<std::size_t>(enough, request.batch_size);
    } else {
      automatic_timeout = std::min(automatic_timeout.value_or(request.timeout), request.timeout);
    }
  }
  if (automatic_timeout) {
    enough = std::min(enough, expected_streams(*automatic_timeout));
  }
  return inputs >= enough ? Clock::time_point{} : deadline;
}

// Those that send so often that, on average, the next frame is less than the timeout away. A slow
// or a dead stream is not waited for.
std::size_t Batcher::expected_streams(Clock::duration timeout) const {
  return std::ranges::count_if(
      paces_, [limit = 2 * timeout, now = Clock::now()](const auto& entry) {
        return entry.second.gap < limit && now - entry.second.latest < limit;
      });
}

// A batch has inputs of one size, which is that of the oldest job.
std::vector<Batcher::Part> Batcher::take_batch(const Worker& worker,
                                               std::vector<ModelInput>& inputs) {
  std::vector<Part> batch;
  inputs.clear();
  const Size size = waiting_.front()->request.inputs.front().size;
  std::size_t most =
      std::clamp<std::size_t>(worker.most_pixels / size.width / size.height, 1, worker.most_batch);
  for (const std::shared_ptr<Job>& job : waiting_) {
    if (job->request.inputs.front().size != size) {
      job->deadline = {};  // or it would wait for those that have just left
      continue;
    }
    if (job->request.batch_size > 0) {
      most = std::min<std::size_t>(most, job->request.batch_size);
    }
    if (inputs.size() >= most) {
      break;
    }
    const auto part = std::span(job->request.inputs)
                          .subspan(job->taken, std::min(job->untaken(), most - inputs.size()));
    inputs.insert(inputs.end(), part.begin(), part.end());
    batch.push_back({job, part.size()});
    job->taken += part.size();
  }
  std::erase_if(waiting_, [](const auto& job) { return job->untaken() == 0; });
  return batch;
}

void Batcher::hand_out(const std::vector<Part>& batch, std::size_t inputs,
                       std::span<const std::byte> records, const std::exception_ptr& error) {
  const std::size_t record_bytes = records.size() / inputs;
  for (const auto& [job, count] : batch) {
    const std::span<const std::byte> own = records.first(count * record_bytes);
    records = records.subspan(own.size());
    if (!job->is_over) {
      job->outcome.records.insert(job->outcome.records.end(), own.begin(), own.end());
      job->outcome.batch_size = static_cast<int>(inputs);
      job->error = error ? error : job->error;
      job->is_over = job->untaken() == 0;
      job->ended.notify_all();
    }
  }
}

}  // namespace cudavision
