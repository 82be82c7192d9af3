// What a frame of H.264 tells without being decoded.
#pragma once

#include "source/bytes.h"

namespace cudavision {

// Only after such a frame does nothing refer to an earlier picture. A parser also calls a recovery
// point a key frame. `frame` has start codes, or else four bytes of length before each unit.
inline bool is_idr_frame(std::string_view frame, bool has_start_codes) {
  constexpr std::string_view kStartCode{"\0\0\1", 3};
  constexpr std::uint64_t kIdrSlice = 5;
  const std::size_t prefix = has_start_codes ? kStartCode.size() : 4;
  for (std::size_t at = has_start_codes ? frame.find(kStartCode) : 0; at < frame.size();
       at = has_start_codes ? frame.find(kStartCode, at + prefix)
                            : at + prefix + big_endian(frame, at, prefix)) {
    if ((big_endian(frame, at + prefix, 1) & 0x1FU) == kIdrSlice) {
      return true;
    }
  }
  return false;
}

}  // namespace cudavision
