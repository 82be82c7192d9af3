// Compiled kernels on disk, in $CUDAVISION_CACHE/kernels or ~/.cache/cudavision/kernels. They are
// run as code, so only the user's own files count. A cache that cannot be used is passed over.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace cudavision::jit {

// It changes when the file is replaced, as by an upgrade.
std::string identity_of(const std::filesystem::path& file);

class CacheEntry {
 public:
  // `key` is all that the code depends on.
  explicit CacheEntry(const std::string& key);

  // Nothing, if it is missing, damaged or another user's to change.
  [[nodiscard]] std::optional<std::string> read() const;
  void write(const std::string& code) const;

 private:
  [[nodiscard]] std::string header_for(std::string_view code) const;

  std::filesystem::path path_;
};

}  // namespace cudavision::jit
