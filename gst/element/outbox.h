// Holds frames whose results are not ready, and sends them on in order from a thread of its own.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "common/handles.h"

namespace cudavision {

// Work that goes on in the background. hurry() and cancel() may come from any thread.
class Awaited : NoCopy {
 public:
  virtual ~Awaited() = default;

  // Returns when the work is done or cancelled.
  virtual void wait() = 0;
  // No more frames are coming for now, so it should not wait for any.
  virtual void hurry() = 0;
  virtual void cancel() = 0;
};

class Outbox : NoCopy {
 public:
  using Send = std::function<GstFlowReturn()>;

  ~Outbox() { stop(); }

  // Waits until fewer than `capacity` frames are held. Returns how the latest frame was received.
  GstFlowReturn hold(std::shared_ptr<Awaited> work, Send send, unsigned capacity);
  // Queues an event behind the frames. Returns false, and does nothing, if there are none.
  bool follow(std::function<void()> send);

  // Returns when all is sent or discarded, and tells how the latest frame was received.
  GstFlowReturn drain();
  void forget_flow();

  // Discards all that is held, and refuses more until resume(). It does not wait.
  void flush();
  void resume();
  // Also ends the thread.
  void stop();

 private:
  struct Item {
    std::shared_ptr<Awaited> work;  // null for an event
    Send send;
    bool is_discarded = false;
  };

  void serve();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Item> items_;
  unsigned frames_ = 0;
  bool is_sending_ = false;
  bool is_flushing_ = false;
  bool is_stopping_ = false;
  GstFlowReturn flow_ = GST_FLOW_OK;
  std::thread thread_;
};

}  // namespace cudavision
