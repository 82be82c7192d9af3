// Sends a camera's states downstream, for cudareport. An event waits for the elements there, as for
// a model to load, and the camera's own threads must not: they would take that for its silence.
#pragma once

#include <mutex>
#include <utility>
#include <vector>

#include "common/source_status.h"

namespace cudavision {

class StatusRelay : NoCopy {
 public:
  explicit StatusRelay(GstPad* output) : output_(share_object(output)) {}
  ~StatusRelay() { g_thread_pool_free(thread_, TRUE, TRUE); }

  void send(SourceStatus status) {
    const std::scoped_lock lock(unsent_mutex_);
    unsent_.push_back(std::move(status));
    g_thread_pool_push(thread_, this, nullptr);
  }

  // Call it before each frame too, which then cannot overtake a state.
  void push_unsent() {
    const std::scoped_lock turn(turn_);
    for (const SourceStatus& status : take_unsent()) {
      gst_pad_push_event(output_.get(), status.to_event().release());
    }
  }

 private:
  std::vector<SourceStatus> take_unsent() {
    const std::scoped_lock lock(unsent_mutex_);
    return std::exchange(unsent_, {});
  }

  ObjectRef<GstPad> output_;
  std::mutex turn_;
  std::mutex unsent_mutex_;
  std::vector<SourceStatus> unsent_;
  GThreadPool* thread_ = g_thread_pool_new(
      [](gpointer self, gpointer) { static_cast<StatusRelay*>(self)->push_unsent(); }, nullptr, 1,
      FALSE, nullptr);
};

}  // namespace cudavision
