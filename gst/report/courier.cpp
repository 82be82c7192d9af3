#include "report/courier.h"

#include <pthread.h>

#include <csignal>
#include <format>
#include <utility>

#include "common/errors.h"
#include "common/object.h"

namespace cudavision {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kFirstRetry{250};
constexpr milliseconds kLongestRetry{4000};
constexpr milliseconds kLongestRetryAtEnd{1000};
constexpr milliseconds kIdleCheck{1000};
constexpr milliseconds kBetweenWarnings{10'000};
// What a healthy receiver needs for the last frame's lines, when the element stops with no end.
constexpr milliseconds kGraceAtStop{250};

std::string in_words(const LineCount& count) {
  return std::format("{} line{} ({} of them events, changes or states)", count.all,
                     count.all == 1 ? "" : "s", count.news);
}

// OpenSSL writes to sockets in the way that raises SIGPIPE, which would kill the application.
void block_sigpipe() {
  sigset_t sigpipe{};
  sigemptyset(&sigpipe);
  sigaddset(&sigpipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &sigpipe, nullptr);
}

// As it is while the element stops or seeks.
bool is_flushing(GstElement* element) {
  const ObjectRef<GstPad> sink(gst_element_get_static_pad(element, "sink"));
  GST_OBJECT_LOCK(sink.get());
  const bool has_flag = GST_PAD_IS_FLUSHING(sink.get());
  GST_OBJECT_UNLOCK(sink.get());
  return has_flag;
}

}  // namespace

Courier::Courier(GstElement* element, std::unique_ptr<Link> link, std::size_t most_bytes)
    : element_(element),
      link_(std::move(link)),
      name_(link_->name()),
      backlog_(most_bytes),
      thread_([this](const std::stop_token& stop) {
        pthread_setname_np(pthread_self(), "cudavision-send");
        block_sigpipe();
        reporting_errors(element_, [&] { run(stop); });
        link_.reset();  // which may write a farewell
      }) {
  log_decision(element, "destination: the " + name_);
}

Courier::~Courier() {
  Lock lock(mutex_);
  changed_.wait_until(lock, latest_arrival_ + kGraceAtStop,
                      [&] { return waiting().all == 0 || !problem_.empty(); });
  lock.unlock();
  thread_ = {};
  lock.lock();
  reporting_errors(element_, [&] {
    warn_of_rest(lock, "when the element stopped sending there");
    log_all_losses();
  });
}

void Courier::take(const Lines& lines) {
  Lock lock(mutex_);
  const bool was_idle = waiting().all == 0;
  dropped_ += backlog_.add(lines);
  has_warned_of_rest_ = false;
  latest_arrival_ = Clock::now();
  if (latest_arrival_ >= next_loss_warning_) {
    warn_of_losses(lock);
  }
  lock.unlock();
  if (was_idle) {
    changed_.notify_all();
  }
}

void Courier::drain(double seconds) {
  const auto deadline = Clock::now() + std::chrono::duration<double>(seconds);
  Lock lock(mutex_);
  is_draining_ = true;
  changed_.notify_all();
  // Even with no lines, a short run should tell of a wrong address or login. A warning that came
  // after the end of the stream would not be read.
  while ((waiting().all > 0 || !has_tried_ || warnings_under_way_ > 0) && Clock::now() < deadline &&
         !is_flushing(element_)) {
    changed_.wait_for(lock, milliseconds(20));
  }
  is_draining_ = false;
  warn_of_rest(lock, std::format("at the end of the stream (drain-timeout is {} s)", seconds));
}

void Courier::run(const std::stop_token& stop) {
  milliseconds pause = kFirstRetry;
  Lock lock(mutex_);
  while (!stop.stop_requested()) {
    const Receipt receipt = attempt(lock, stop);
    if (receipt.problem.empty() || receipt.refuses_next) {
      pause = kFirstRetry;
      changed_.wait_for(lock, stop, kIdleCheck, [&] { return waiting().all > 0; });
      continue;
    }
    // By chance, so that the elements of many cameras do not all come at once.
    const auto retry = Clock::now() + pause * g_random_double_range(0.7, 1);
    const milliseconds at_end = std::min(pause, kLongestRetryAtEnd);
    changed_.wait_for(lock, stop, std::max<milliseconds>(receipt.least_pause, at_end),
                      [] { return false; });
    changed_.wait_until(lock, stop, retry, [&] { return is_draining_; });
    pause = std::min(2 * pause, kLongestRetry);
  }
}

Receipt Courier::attempt(Lock& lock, const std::stop_token& stop) {
  if (parcel_.lines.empty()) {
    parcel_ = backlog_.take();
  }
  lock.unlock();
  Receipt receipt = link_->deliver(parcel_.lines, stop);
  lock.lock();
  if (!stop.stop_requested() && receipt.problem != problem_) {
    note_change(lock, receipt);
  }
  parcel_.remove(receipt.delivered);
  if (receipt.refuses_next) {
    refused_ += parcel_.remove(1);
  }
  has_tried_ = true;
  changed_.notify_all();
  if (!receipt.refuses_next && Clock::now() >= next_loss_warning_) {
    warn_of_losses(lock);
  }
  return receipt;
}

// A receiver that stays down is reported once, and one that fails now and then not every time.
void Courier::note_change(Lock& lock, const Receipt& receipt) {
  problem_ = receipt.problem;
  log_decision(element_, std::format("the {} {}", name_, problem_.empty() ? "works" : problem_));
  if (Clock::time_point& next = next_warnings_[problem_];
      !problem_.empty() && Clock::now() >= next) {
    next = Clock::now() + kBetweenWarnings;
    warn(lock, std::format("The {} {} {}", name_, problem_,
                           receipt.refuses_next ? "The line is dropped."
                                                : "The lines wait, and are tried again."));
  }
}

void Courier::warn_of_losses(Lock& lock) {
  const std::size_t losses = dropped_.all + refused_.all;
  if (std::exchange(losses_told_, losses) == losses) {
    return;
  }
  next_loss_warning_ = Clock::now() + kBetweenWarnings;
  std::string text;
  if (dropped_.all > 0) {
    text = std::format(
        "The queue for the {} was full, and has dropped {} so far. Raise queue-bytes, or choose "
        "fewer types. ",
        name_, in_words(dropped_));
  }
  if (refused_.all > 0) {
    text += std::format("The {} has refused {} so far. ", name_, in_words(refused_));
  }
  text.pop_back();
  warn(lock, text);
}

void Courier::warn_of_rest(Lock& lock, const std::string& when) {
  warn_of_losses(lock);
  if (waiting().all > 0 && !std::exchange(has_warned_of_rest_, true)) {
    warn(lock, std::format("{} had not been delivered {}. The {} {}", in_words(waiting()), when,
                           name_, problem_.empty() ? "is slow, or does not answer." : problem_));
  }
}

// Nobody reads the bus while a pipeline stops, and gst-launch-1.0 -q shows no warning at all.
void Courier::log_all_losses() const {
  if (const LineCount lost = (waiting() += dropped_) += refused_; lost.all > 0) {
    g_log(PACKAGE, G_LOG_LEVEL_MESSAGE, "%s: %s could not be delivered to the %s.",
          GST_ELEMENT_NAME(element_), in_words(lost).c_str(), name_.c_str());
  }
}

// The application's handler may take its time.
void Courier::warn(Lock& lock, const std::string& text) {
  ++warnings_under_way_;
  lock.unlock();
  post_warning(element_, text);
  lock.lock();
  --warnings_under_way_;
}

LineCount Courier::waiting() const { return backlog_.count() += parcel_.count(); }

}  // namespace cudavision
