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
  std::size_t finished = 0;
  bool is_over = false;
  std::condition_variable ended;
  Outcome outcome;
  std::exception_ptr error;
};

Batcher::Batcher(std::function<Worker()> load) {
  std::promise<void> loaded;
  loaded_ = loaded.get_future();
  thread_ = std::thread([this, load = std::move(load), loaded = std::move(loaded)]() mutable {
    pthread_setname_np(pthread_self(), "cudavision-net");
    Worker worker{};
    try {
      worker = load();
    } catch (const std::exception&) {
      loaded.set_exception(std::current_exception());
      return;
    }
    loaded.set_value();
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
  std::optional<Batch> running;
  std::unique_lock lock(mutex_);
  while (running || !is_stopping_) {
    const Clock::time_point time =
        waiting_.empty() ? Clock::time_point::max() : next_batch_time(worker);
    const bool is_due = !is_stopping_ && time <= Clock::now();
    if (running) {
      // The next is queued first, so that the model never waits for this thread. A smaller one
      // rather goes on filling.
      std::optional<Batch> next;
      if (worker.can_overlap && is_due && waiting_inputs() >= running->inputs.size()) {
        next = start_batch(worker, lock);
      }
      hand_out(std::move(*running), lock);
      running = std::move(next);
    } else if (is_due) {
      running = start_batch(worker, lock);
    } else {
      waiting_.empty() ? changed_.wait(lock) : static_cast<void>(changed_.wait_until(lock, time));
    }
  }
}

Batcher::Batch Batcher::start_batch(const Worker& worker, std::unique_lock<std::mutex>& lock) {
  Batch batch = take_batch(worker);
  lock.unlock();
  try {
    batch.finish = worker.start(batch.inputs);
  } catch (const std::exception&) {
    batch.error = std::current_exception();
  }
  lock.lock();
  return batch;
}

std::size_t Batcher::waiting_inputs() const {
  std::size_t inputs = 0;
  for (const auto& job : waiting_) {
    inputs += job->untaken();
  }
  return inputs;
}

Batcher::Clock::time_point Batcher::next_batch_time(const Worker& worker) const {
  std::size_t enough = worker.most_batch;
  Clock::time_point deadline = Clock::time_point::max();
  std::optional<Clock::duration> automatic_timeout;
  for (const auto& job : waiting_) {
    const Request& request = job->request;
    deadline = std::min(deadline, job->deadline);
    if (request.batch_size > 0) {
      enough = std::min<std::size_t>(enough, request.batch_size);
    } else {
      automatic_timeout = std::min(automatic_timeout.value_or(request.timeout), request.timeout);
    }
  }
  if (automatic_timeout) {
    enough = std::min({enough, worker.step, expected_streams(*automatic_timeout)});
  }
  return waiting_inputs() >= enough ? Clock::time_point{} : deadline;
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
Batcher::Batch Batcher::take_batch(const Worker& worker) {
  Batch batch;
  std::vector<ModelInput>& inputs = batch.inputs;
  const Size size = waiting_.front()->request.inputs.front().size;
  std::size_t most =
      std::clamp<std::size_t>(worker.most_pixels / size.width / size.height, 1, worker.most_batch);
  if (const std::size_t waiting = waiting_inputs();
      waiting > worker.step && waiting < most && waiting_.front()->request.batch_size == 0) {
    most = std::max(waiting / worker.step * worker.step, waiting_.front()->untaken());
  }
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
    batch.parts.push_back({job, part.size()});
    job->taken += part.size();
  }
  std::erase_if(waiting_, [](const auto& job) { return job->untaken() == 0; });
  return batch;
}

void Batcher::hand_out(Batch batch, std::unique_lock<std::mutex>& lock) {
  std::span<const std::byte> records;
  lock.unlock();
  try {
    records = batch.error ? records : batch.finish();
  } catch (const std::exception&) {
    batch.error = std::current_exception();
  }
  lock.lock();
  const std::size_t record_bytes = records.size() / batch.inputs.size();
  for (const auto& [job, count] : batch.parts) {
    const std::span<const std::byte> own = records.first(count * record_bytes);
    records = records.subspan(own.size());
    if (!job->is_over) {
      job->outcome.records.insert(job->outcome.records.end(), own.begin(), own.end());
      job->outcome.batch_size = static_cast<int>(batch.inputs.size());
      job->error = batch.error ? batch.error : job->error;
      job->finished += count;
      job->is_over = job->finished == job->request.inputs.size();
      job->ended.notify_all();
    }
  }
}

}  // namespace cudavision
