// Streams of numbered inputs through one Batcher and an Outbox each, for ThreadSanitizer. They
// join, leave, drain and flush at random, and the model fails now and then.
#include <algorithm>
#include <array>
#include <atomic>
#include <iostream>
#include <random>
#include <utility>

#include "element/outbox.h"
#include "infer/batcher.h"

namespace cudavision {
namespace {

constexpr int kMostBatch = 8;
std::atomic<int> delivered = 0;
std::atomic<int> faults = 0;

// Scores a number as itself and its negative.
class Mirror {
 public:
  Batcher::Finish operator()(std::span<const ModelInput> inputs) {
    faults += inputs.empty() || inputs.size() > kMostBatch ? 1 : 0;
    if (++runs_ % 97 == 0) {
      throw std::runtime_error("a planted failure");
    }
    std::vector<float>& scores = scores_.at(started_++ % scores_.size());
    scores.clear();
    for (const ModelInput& input : inputs) {
      faults += input.size == inputs.front().size ? 0 : 1;
      scores.insert(scores.end(), {*input.tensor, -*input.tensor});
    }
    return [&scores, fails = runs_ % 89 == 0] {
      return fails ? throw std::runtime_error("a late failure") : std::as_bytes(std::span(scores));
    };
  }

 private:
  std::array<std::vector<float>, 2> scores_;
  std::size_t started_ = 0;
  int runs_ = 0;
};

class Pending : public Awaited {
 public:
  Pending(Batcher& batcher, Batcher::Request request)
      : batcher_(batcher), job_(batcher.submit(std::move(request))) {}
  void wait() override { batcher_.wait(*job_); }
  void hurry() override { batcher_.hurry(*job_); }
  void cancel() override { batcher_.cancel(*job_); }

  void expect(const std::vector<float>& numbers) const {
    std::vector<float> expected;
    for (const float number : numbers) {
      expected.insert(expected.end(), {number, -number});
    }
    try {
      faults +=
          std::ranges::equal(Batcher::outcome_of(*job_).records, std::as_bytes(std::span(expected)))
              ? 0
              : 1;
      ++delivered;
    } catch (const std::runtime_error&) {
      return;
    }
  }

 private:
  Batcher& batcher_;
  std::shared_ptr<Batcher::Job> job_;
};

void run_stream(Batcher& batcher, int seed) {
  std::mt19937 random(seed);
  Outbox outbox;
  int latest = -1;  // touched only on the outbox's thread
  int sent = 0;
  bool has_flushed = false;
  constexpr int kFrames = 300;
  for (int frame = 0; frame < kFrames; ++frame) {
    const auto numbers = std::make_shared<std::vector<float>>(random() % 9 == 0 ? 11 : 1);
    Batcher::Request request{
        &outbox, {}, [numbers] {}, seed % 3 * 3, std::chrono::microseconds(200)};
    for (float& number : *numbers) {
      number = static_cast<float>(random() % 1'000'000);
      request.inputs.push_back({&number, {1 + seed % 2, 1}});
    }
    const auto pending = std::make_shared<Pending>(batcher, std::move(request));
    // A flush starts on another thread, at any moment.
    std::jthread flusher;
    if (seed % 2 == 0 && random() % 40 == 0) {
      flusher = std::jthread([&] { outbox.flush(); });
    }
    outbox.hold(
        pending,
        [&, pending, numbers, frame] {
          faults += std::exchange(latest, frame) < frame ? 0 : 1;
          pending->expect(*numbers);
          ++sent;
          return GST_FLOW_OK;
        },
        4);
    if (flusher.joinable()) {
      flusher.join();
      outbox.resume();
      has_flushed = true;
    } else if (random() % 30 == 0) {
      outbox.follow([&, frame] { faults += latest <= frame ? 0 : 1; });
      outbox.drain();
    }
  }
  outbox.drain();
  faults += has_flushed || sent == kFrames ? 0 : 1;
}

}  // namespace
}  // namespace cudavision

int main() try {
  using namespace cudavision;
  Batcher batcher([] { return Batcher::Worker{kMostBatch, kMostBatch, Mirror{}, true, 3}; });
  batcher.wait_until_loaded();
  std::array<std::jthread, 12> cameras;
  for (int index = 0; index < std::ssize(cameras); ++index) {
    cameras.at(index) = std::jthread([&batcher, index] {
      for (int visit = 0; visit < 3; ++visit) {
        run_stream(batcher, 3 * index + visit);
      }
    });
  }
  cameras = {};
  std::cout << delivered << " delivered, " << faults << " faults\n";
  return faults == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
