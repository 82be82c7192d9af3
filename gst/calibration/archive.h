// gzip and ZIP, in memory. Damage throws a Flaw.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cudavision::calibration {

inline bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1F\x8B"); }
inline bool is_zip(std::string_view bytes) { return bytes.starts_with("PK\x03\x04"); }

std::string gunzipped(std::string_view bytes, std::size_t max_bytes);

struct ZipMember {
  std::string_view name;
  std::string_view packed;
  int method;
  std::uint32_t checksum;
  std::size_t size;  // once unpacked

  [[nodiscard]] std::string unpacked() const;
};

std::vector<ZipMember> members_of_zip(std::string_view bytes);

}  // namespace cudavision::calibration
