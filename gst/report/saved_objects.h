// Reads the objects in a file of cudareport's lines.
#pragma once

#include "meta/scene.h"
#include "readers/user_file.h"

namespace cudavision {

struct SavedObject {
  GstClockTime position;
  std::optional<std::int64_t> frame;  // a line that was written by hand has none
  Detection detection;
  Size frame_size;  // 0 by 0 if the line does not tell
};

struct SavedObjects {
  std::vector<SavedObject> objects;  // by position, and then as in the file
  std::string stream_id;             // empty if no line names one
  std::vector<std::string> warnings;
};

// Without `stream_id`, the file must be of one stream. Throws a FileError that names the line.
SavedObjects read_saved_objects(const UserFile& file, const std::string& stream_id);

}  // namespace cudavision
