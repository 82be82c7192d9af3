// Sends lines over a Link on a thread of its own, so that a receiver never holds up the video.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "report/backlog.h"
#include "report/link.h"

namespace cudavision {

class Courier : public Destination {
 public:
  Courier(GstElement* element, std::unique_ptr<Link> link, std::size_t most_bytes);
  // Warns of the lines that it still has.
  ~Courier() override;

  void take(const Lines& lines) override;
  void drain(double seconds) override;

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;

  void run(const std::stop_token& stop);
  // These may release the lock for a while.
  Receipt attempt(Lock& lock, const std::stop_token& stop);
  void note_change(Lock& lock, const Receipt& receipt);
  void warn_of_losses(Lock& lock);
  void warn_of_rest(Lock& lock, const std::string& when);
  void warn(Lock& lock, const std::string& text);

  void log_all_losses() const;
  [[nodiscard]] LineCount waiting() const;

  GstElement* element_;
  std::unique_ptr<Link> link_;
  std::string name_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  Backlog backlog_;
  Parcel parcel_;                                           // only the thread changes it
  std::string problem_;                                     // of the last attempt
  std::map<std::string, Clock::time_point> next_warnings_;  // by the problem
  bool has_tried_ = false;
  int warnings_under_way_ = 0;
  bool is_draining_ = false;
  bool has_warned_of_rest_ = false;
  Clock::time_point latest_arrival_;
  LineCount dropped_;
  LineCount refused_;
  std::size_t losses_told_ = 0;
  Clock::time_point next_loss_warning_;

  std::jthread thread_;
};

}  // namespace cudavision
