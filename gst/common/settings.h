// An element's properties, as a plain struct that is never changed in place. So a frame keeps the
// settings it began with and holds no lock.
#pragma once

#include <memory>
#include <mutex>

#include "common/property.h"

namespace cudavision {

// A copy of `settings`, or the defaults if that is null.
using CopySettings = std::shared_ptr<void> (*)(const void* settings);

template <class Settings>
std::shared_ptr<void> copy_settings(const void* settings) {
  return std::make_shared<Settings>(settings != nullptr ? *static_cast<const Settings*>(settings)
                                                        : Settings{});
}

class SharedSettings {
 public:
  explicit SharedSettings(CopySettings copy) : copy_(copy), current_(copy(nullptr)) {}

  template <class Settings = void>
  [[nodiscard]] std::shared_ptr<const Settings> snapshot() const {
    const std::scoped_lock lock(mutex_);
    return std::static_pointer_cast<const Settings>(current_);
  }

  void set(const Property& property, const GValue* value) {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<void> changed = copy_(current_.get());
    property.set(changed.get(), value);
    current_ = std::move(changed);
  }

  void get(const Property& property, GValue* value) const { property.get(snapshot().get(), value); }

 private:
  CopySettings copy_;
  mutable std::mutex mutex_;
  std::shared_ptr<const void> current_;
};

}  // namespace cudavision
