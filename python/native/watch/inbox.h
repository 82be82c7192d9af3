// Where the frames of all sources wait for Python. No thread of GStreamer's ever takes the GIL.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>

#include "watch/findings.h"
#include "watch/pixels.h"

namespace cudavision {

struct PlacedEvent {
  SceneEvent event;
  GstClockTime position;
};

struct Arrival {
  std::uint64_t index = 0;
  GstClockTime position = GST_CLOCK_TIME_NONE;
  Size size;
  Findings findings;
  std::vector<PlacedEvent> events;
  std::shared_ptr<Pixels> pixels;
  std::string why_no_pixels;
  std::chrono::steady_clock::time_point time = std::chrono::steady_clock::now();
};

class Inbox {
 public:
  enum class Pace : std::uint8_t {
    // A full inbox holds the source up. A frame is given once the next has come, as the events of
    // the stream's end still belong to it.
    kEvery,
    // A frame takes the place of those that have been waiting, and inherits their events.
    kNewest,
  };

  struct Taken {
    int source;
    std::optional<Arrival> arrival;  // without one, the source has ended
  };

  explicit Inbox(int sources) : lanes_(sources) {}

  void put(int source, Arrival arrival, Pace pace);
  // For an Arrival with no frame. Its events join a frame that waits, or else it is given itself.
  void put_events(int source, Arrival arrival);
  // What waits can still be taken, and what comes later is dropped. No call blocks any more.
  void end(int source);
  // The sources take turns.
  std::optional<Taken> take(std::chrono::duration<double> patience);

  // For a stream that goes on only with Python's boxes. It gets nothing if its source has ended.
  void answer(int source, std::vector<Detection> detections);
  std::optional<std::vector<Detection>> await_answer(int source);

 private:
  struct Lane {
    [[nodiscard]] bool can_give() const;

    std::deque<Arrival> waiting;
    std::optional<std::vector<Detection>> answer;
    std::condition_variable changed;
    Pace pace = Pace::kNewest;
    bool is_ended = false;
    bool is_in_turns = false;
  };

  void give_turn(int source);

  std::mutex mutex_;
  std::vector<Lane> lanes_;
  std::deque<int> turns_;  // the sources that can give something
  std::condition_variable has_turn_;
};

}  // namespace cudavision
