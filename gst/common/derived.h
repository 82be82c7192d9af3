// A value that is costly to make, kept with what it was made from.
#pragma once

#include <optional>

namespace cudavision {

template <class Source, class Value>
class Derived {
 public:
  // Returns whether it called make(source). If that throws, so does the next call: the stale value
  // is never taken for the new one.
  template <class Make>
  bool update(const Source& source, const Make& make) {
    if (source_ == source) {
      return false;
    }
    value_ = make(source);
    source_ = source;
    return true;
  }

  const Value& operator*() const { return value_; }
  const Value* operator->() const { return &value_; }

 private:
  std::optional<Source> source_;
  Value value_{};
};

}  // namespace cudavision
