// Tells, on a thread of its own, when a file has been saved.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <thread>

#include "readers/user_file.h"

namespace cudavision {

// It compares the bytes, which works with every editor's way of saving, with links that are
// swapped, and on file systems that send no events or have coarse times.
class FileWatch {
 public:
  // What the file has, or why it cannot be read.
  struct Content {
    std::string bytes;
    std::optional<std::string> problem;

    bool operator==(const Content&) const = default;
  };

  // `known` is what the caller has read. on_change must not throw, and is over when this ends.
  FileWatch(UserFile file, std::size_t max_bytes, std::string known,
            std::function<void(const Content&)> on_change);

 private:
  std::jthread thread_;
};

}  // namespace cudavision
