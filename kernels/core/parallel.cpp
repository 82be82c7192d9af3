#include "core/parallel.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "core/portable.h"

namespace cudavision::cpu {
namespace detail {
namespace {

// A forked child, such as a DataLoader's worker, has none of the threads.
std::atomic<bool> is_forked = false;

struct Job {
  BandFunction function;
  const void* body;
  int rows;
  int band_rows;
  int next_row = 0;
  int finished_rows = 0;
};

// The cores that this process may use, which a container can make fewer than the machine has.
int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

// OpenMP would give every streaming thread a team of its own, which spins between frames.
class Workers {
 public:
  Workers() : threads_(usable_cores()) {
    pthread_atfork(nullptr, nullptr, [] { is_forked = true; });
    for (int index = 1; index < threads_; ++index) {
      std::thread([this] { serve(); }).detach();
    }
  }

  [[nodiscard]] int threads() const { return threads_; }

  // The caller works too, so a job finishes even while all workers are busy with others.
  void run(Job& job) {
    std::unique_lock lock(mutex_);
    waiting_.push_back(&job);
    job_added_.notify_all();
    while (job.next_row < job.rows) {
      run_band(job, lock);
    }
    job_finished_.wait(lock, [&] { return job.finished_rows == job.rows; });
  }

 private:
  [[noreturn]] void serve() {
    pthread_setname_np(pthread_self(), "cudavision-cpu");
    std::unique_lock lock(mutex_);
    for (;;) {
      job_added_.wait(lock, [&] { return !waiting_.empty(); });
      run_band(*waiting_.front(), lock);
    }
  }

  void run_band(Job& job, std::unique_lock<std::mutex>& lock) {
    const int begin = job.next_row;
    const int end = std::min(begin + job.band_rows, job.rows);
    job.next_row = end;
    if (end == job.rows) {
      std::erase(waiting_, &job);
    }
    lock.unlock();
    job.function(job.body, begin, end);
    lock.lock();
    job.finished_rows += end - begin;
    if (job.finished_rows == job.rows) {
      job_finished_.notify_all();
    }
  }

  int threads_;
  std::mutex mutex_;
  std::condition_variable job_added_;
  std::condition_variable job_finished_;
  std::vector<Job*> waiting_;
};

}  // namespace

void run_bands(int rows, int work_per_row, BandFunction function, const void* body) {
  constexpr int kWorkWorthAThread = 1 << 16;
  constexpr int kBandsPerThread = 4;  // evens out rows of unequal cost
  const int fewest_rows = divide_up(kWorkWorthAThread, std::max(work_per_row, 1));
  if (rows <= fewest_rows || is_forked) {
    function(body, 0, rows);
    return;
  }
  // Never destroyed: a streaming thread may still be filtering while the process exits.
  static Workers& workers = *new Workers;
  Job job{function, body, rows,
          std::max(fewest_rows, divide_up(rows, workers.threads() * kBandsPerThread))};
  workers.run(job);
}

}  // namespace detail

void for_each_task(int count, int work_per_task, const std::function<void(int)>& task) {
  for_each_row(count, work_per_task, [&](int index) { task(index); });
}

}  // namespace cudavision::cpu
