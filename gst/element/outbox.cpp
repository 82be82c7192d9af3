#include "element/outbox.h"

#include <pthread.h>

#include <utility>

namespace cudavision {

GstFlowReturn Outbox::hold(std::shared_ptr<Awaited> work, Send send, unsigned capacity) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return frames_ < capacity || is_flushing_; });
  if (is_flushing_ || flow_ == GST_FLOW_ERROR) {
    work->cancel();
    return is_flushing_ ? GST_FLOW_FLUSHING : GST_FLOW_ERROR;
  }
  if (!thread_.joinable()) {
    thread_ = std::thread([this] { serve(); });
  }
  items_.push_back({std::move(work), std::move(send)});
  ++frames_;
  changed_.notify_all();
  return flow_;
}

bool Outbox::follow(std::function<void()> send) {
  const std::scoped_lock lock(mutex_);
  if (is_flushing_ || (items_.empty() && !is_sending_)) {
    return false;
  }
  items_.push_back({nullptr, [send = std::move(send)] {
                      send();
                      return GST_FLOW_OK;
                    }});
  return true;
}

GstFlowReturn Outbox::drain() {
  std::unique_lock lock(mutex_);
  for (const Item& item : items_) {
    if (item.work) {
      item.work->hurry();
    }
  }
  changed_.wait(lock, [&] { return items_.empty() && !is_sending_; });
  return flow_;
}

void Outbox::forget_flow() {
  const std::scoped_lock lock(mutex_);
  flow_ = GST_FLOW_OK;
}

void Outbox::flush() {
  const std::scoped_lock lock(mutex_);
  is_flushing_ = true;
  for (Item& item : items_) {
    item.is_discarded = true;
    if (item.work) {
      item.work->cancel();
    }
  }
  changed_.notify_all();
}

void Outbox::resume() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return items_.empty() && !is_sending_; });
  is_flushing_ = false;
  flow_ = GST_FLOW_OK;
}

void Outbox::stop() {
  flush();
  std::unique_lock lock(mutex_);
  is_stopping_ = true;
  changed_.notify_all();
  lock.unlock();
  if (thread_.joinable()) {
    thread_.join();
  }
  lock.lock();
  is_stopping_ = false;
}

void Outbox::serve() {
  pthread_setname_np(pthread_self(), "cudavision-out");
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [&] { return !items_.empty() || is_stopping_; });
    if (items_.empty()) {
      return;
    }
    // It stays in the queue meanwhile, where it can be hurried or cancelled.
    if (Awaited* work = items_.front().work.get()) {
      lock.unlock();
      work->wait();
      lock.lock();
      --frames_;
    }
    Item item = std::move(items_.front());
    items_.pop_front();
    const bool is_wanted = !item.is_discarded && flow_ != GST_FLOW_ERROR;
    const bool is_frame = item.work != nullptr;
    is_sending_ = true;
    changed_.notify_all();

    lock.unlock();
    const GstFlowReturn flow = is_wanted ? item.send() : GST_FLOW_OK;
    item = {};
    lock.lock();

    flow_ = is_wanted && is_frame ? flow : flow_;
    is_sending_ = false;
    changed_.notify_all();
  }
}

}  // namespace cudavision
