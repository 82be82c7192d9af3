// Appends whole lines to a file that other elements and other processes may share.
#pragma once

#include <filesystem>
#include <string>

#include "report/destination.h"

namespace cudavision {

class LineFile : public Destination {
 public:
  // An empty path or "-" is the standard output.
  LineFile(GstElement* element, const std::string& path);
  ~LineFile() override;

  // If it cannot write them all, it takes back what it wrote of them, and throws. It waits for a
  // pipe's reader until the element stops. A file that was renamed or deleted is made anew.
  void take(const Lines& lines) override;

 private:
  void follow_rotation();

  GstElement* element_;
  std::string name_;
  std::filesystem::path path_;  // absolute, as the application may change its folder
  int descriptor_;
  bool has_warned_ = false;
};

}  // namespace cudavision
