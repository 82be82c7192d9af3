// A folder that gets one JPEG file for each event.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "report/jpeg/encoder.h"

namespace cudavision {

class Snapshots : NoCopy {
 public:
  // What a file is named after. Any text will do.
  struct Subject {
    std::string_view stream_id;
    std::string_view zone;
    std::string_view event;
    std::uint64_t track_id = 0;
  };

  // Makes the folder, and throws ResourceError if it cannot be written. The element warns.
  Snapshots(GstElement* element, const std::string& folder);

  // Call it for every frame. The frame is kept until the next, for events that come after it.
  void set_frame(GstBuffer* buffer, GstCaps* caps);

  // Writes that frame to a new file, and gives the file's absolute path once it is complete. If
  // that fails, it warns and gives nothing. A frame is encoded once, however often it is saved.
  std::optional<std::string> save(const Subject& subject);

 private:
  [[nodiscard]] std::filesystem::path write_new_file(const std::string& stem) const;

  GstElement* element_;
  std::filesystem::path folder_;
  JpegEncoder encoder_;
  MiniRef<GstBuffer> frame_;
  MiniRef<GstCaps> caps_;
  std::string jpeg_;  // of the frame; empty until it is needed
  bool is_failing_ = false;
};

}  // namespace cudavision
