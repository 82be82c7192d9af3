// One attempt at a camera. It is a pipeline of its own, so that its errors, its end and its changes
// of state stay out of the application's.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <stop_token>

#include "source/input.h"

namespace cudavision {

// What can be tried in another way.
struct Approach {
  bool uses_udp = false;
  bool uses_hardware = true;
};

struct Loss {
  enum class Kind : std::uint8_t { kOther, kLogin, kTransport, kDecoder };

  std::string reason;  // completes "The camera rtsp://... "
  Kind kind = Kind::kOther;
};

class Connection {
 public:
  // `age` is the time since the frame reached this machine. Both come on the decoder's thread.
  struct Receiver {
    std::function<void(GstCaps* caps, const std::string& decoder)> caps;
    std::function<void(MiniRef<GstBuffer> frame, GstClockTimeDiff age)> frame;
  };

  Connection(const InputPlan& plan, Approach approach, Receiver receiver);

  // Returns when the camera is lost, or a stop is requested.
  Loss run(const std::stop_token& stop);

 private:
  using Clock = std::chrono::steady_clock;

  static void stop_and_unref(GstElement* pipeline);
  void add_rtsp(bool uses_udp);
  void add_webcam();
  void add_decoding(Decoding decoding);
  GstPadProbeReturn admit(GstBuffer* encoded);
  GstPadProbeReturn deliver(GstPadProbeInfo& info);
  [[nodiscard]] Loss loss_from(GstMessage* error) const;
  [[nodiscard]] std::optional<Loss> silence() const;

  const InputPlan& plan_;
  Receiver receiver_;
  GstElement* queue_ = nullptr;
  std::string decoder_name_;  // empty for raw video
  std::atomic<Clock::time_point> latest_data_ = Clock::now();
  std::atomic<Clock::time_point> latest_frame_ = Clock::now();
  std::atomic<bool> has_description_ = false;
  std::atomic<bool> has_video_ = false;
  std::atomic<bool> has_data_ = false;
  bool needs_key_frame_ = true;
  bool has_had_key_frame_ = false;
  // Last, so that its threads have ended before the rest goes.
  std::unique_ptr<GstElement, Releaser<stop_and_unref>> pipeline_;
};

}  // namespace cudavision
