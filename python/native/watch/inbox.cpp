#include "watch/inbox.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace cudavision {
namespace {

constexpr std::size_t kMostWaiting = 4;
// A network and a model's batches make frames come in bursts, of which a quick loop misses none.
constexpr std::chrono::milliseconds kLongestBurst{15};

}  // namespace

bool Inbox::Lane::can_give() const {
  return is_ended || waiting.size() > (pace == Pace::kEvery ? 1 : 0);
}

void Inbox::put(int source, Arrival arrival, Pace pace) {
  std::deque<Arrival> dropped;  // their pixels are freed after the lock
  std::unique_lock lock(mutex_);
  Lane& lane = lanes_.at(source);
  lane.pace = pace;
  if (pace == Pace::kEvery) {
    lane.changed.wait(lock, [&] { return lane.is_ended || lane.waiting.size() < kMostWaiting; });
  }
  if (lane.is_ended) {
    return;
  }
  if (pace == Pace::kNewest && !lane.waiting.empty() &&
      arrival.time - lane.waiting.front().time > kLongestBurst) {
    dropped.swap(lane.waiting);
    std::vector<PlacedEvent> events = std::move(dropped.front().events);
    for (Arrival& later : std::ranges::subrange(dropped.begin() + 1, dropped.end())) {
      std::ranges::move(later.events, std::back_inserter(events));
    }
    std::ranges::move(arrival.events, std::back_inserter(events));
    arrival.events = std::move(events);
  }
  lane.waiting.push_back(std::move(arrival));
  give_turn(source);
}

void Inbox::put_events(int source, Arrival arrival) {
  const std::scoped_lock lock(mutex_);
  Lane& lane = lanes_.at(source);
  if (!lane.waiting.empty()) {
    std::ranges::move(arrival.events, std::back_inserter(lane.waiting.back().events));
  } else if (!lane.is_ended) {
    lane.waiting.push_back(std::move(arrival));
    give_turn(source);
  }
}

void Inbox::end(int source) {
  const std::scoped_lock lock(mutex_);
  if (Lane& lane = lanes_.at(source); !std::exchange(lane.is_ended, true)) {
    lane.changed.notify_all();
    give_turn(source);
  }
}

std::optional<Inbox::Taken> Inbox::take(std::chrono::duration<double> patience) {
  std::unique_lock lock(mutex_);
  if (!has_turn_.wait_for(lock, patience, [&] { return !turns_.empty(); })) {
    return std::nullopt;
  }
  Taken taken{turns_.front()};
  turns_.pop_front();
  Lane& lane = lanes_[taken.source];
  if (!lane.waiting.empty()) {
    taken.arrival = std::move(lane.waiting.front());
    lane.waiting.pop_front();
    lane.changed.notify_all();
    lane.is_in_turns = false;
    give_turn(taken.source);
  }
  return taken;
}

void Inbox::answer(int source, std::vector<Detection> detections) {
  const std::scoped_lock lock(mutex_);
  lanes_.at(source).answer = std::move(detections);
  lanes_[source].changed.notify_all();
}

std::optional<std::vector<Detection>> Inbox::await_answer(int source) {
  std::unique_lock lock(mutex_);
  Lane& lane = lanes_.at(source);
  lane.changed.wait(lock, [&] { return lane.is_ended || lane.answer; });
  return std::exchange(lane.answer, std::nullopt);
}

void Inbox::give_turn(int source) {
  if (Lane& lane = lanes_[source]; lane.can_give() && !std::exchange(lane.is_in_turns, true)) {
    turns_.push_back(source);
    has_turn_.notify_one();
  }
}

}  // namespace cudavision
