// One attempt at a camera. It is a pipeline of its own, so that its errors, its end and its changes
// of state stay out of the application's.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <stop_token>

#include "source/protocol.h"

namespace cudavision {

class Connection {
 public:
  // `age` is the time since the frame reached this machine. Both come on the decoder's thread.
  struct Receiver {
    std::function<void(GstCaps* caps, const std::string& decoder)> caps;
    std::function<void(MiniRef<GstBuffer> frame, GstClockTimeDiff age)> frame;
  };

  Connection(const InputPlan& plan, const Approach& approach, Receiver receiver);

  // Returns when the camera is lost, or a stop is requested.
  Loss run(const std::stop_token& stop);

 private:
  using Clock = std::chrono::steady_clock;

  void add_decoding(Decoding decoding);
  GstPadProbeReturn admit(GstBuffer* encoded);
  GstPadProbeReturn deliver(GstPadProbeInfo& info);
  [[nodiscard]] Loss loss_from(GstMessage* error, const std::stop_token& stop) const;
  [[nodiscard]] std::optional<Loss> silence() const;

  const InputPlan& plan_;
  Receiver receiver_;
  GstElement* queue_ = nullptr;
  GstElement* decoder_ = nullptr;
  std::string decoder_name_;  // empty for raw video
  std::atomic<Clock::time_point> latest_data_ = Clock::now();
  std::atomic<Clock::time_point> latest_frame_ = Clock::now();
  std::atomic<bool> has_data_ = false;
  bool needs_key_frame_ = true;
  bool has_had_key_frame_ = false;
  std::unique_ptr<Protocol> protocol_;
  // Last, so that its threads have ended before the rest goes.
  OwnPipeline pipeline_;
};

}  // namespace cudavision
