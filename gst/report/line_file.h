// Appends whole lines to a file that other elements and other processes may share.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "common/handles.h"

namespace cudavision {

class LineFile : NoCopy {
 public:
  // An empty path or "-" is the standard output.
  LineFile(const std::string& path, std::function<void(const std::string&)> warn);
  ~LineFile();

  // If it cannot write them all, it takes back what it wrote of them, and throws. It waits for a
  // pipe's reader until give_up() is true. A file that was renamed or deleted is made anew.
  void append(std::string_view lines, const std::function<bool()>& give_up);

 private:
  void follow_rotation();

  std::string name_;
  std::function<void(const std::string&)> warn_;
  std::filesystem::path path_;  // absolute, as the application may change its folder
  int descriptor_;
  bool has_warned_ = false;
};

}  // namespace cudavision
