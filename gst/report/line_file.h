// Appends whole lines to a file that other elements and other processes may share.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "common/handles.h"

namespace cudavision {

class LineFile : NoCopy {
 public:
  // An empty path or "-" is the standard output.
  explicit LineFile(const std::string& path);
  ~LineFile();

  // If it cannot write them all, it takes back what it wrote of them, and throws. It waits for a
  // pipe's reader until give_up() is true.
  void append(std::string_view lines, const std::function<bool()>& give_up) const;

 private:
  std::string name_;
  int descriptor_;
};

}  // namespace cudavision
