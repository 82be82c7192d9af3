#include "jit/cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <format>
#include <vector>

#include "jit/descriptor.h"

namespace cudavision::jit {
namespace {

namespace fs = std::filesystem;

constexpr int kFormatVersion = 1;
constexpr std::size_t kMostEntries = 1000;
constexpr off_t kMostEntryBytes = 256 << 20;
constexpr const char* kExtension = ".kernel";

std::string sha256(std::string_view bytes) {
  return OwnedString(g_compute_checksum_for_data(G_CHECKSUM_SHA256,
                                                 reinterpret_cast<const guchar*>(bytes.data()),
                                                 bytes.size()))
      .get();
}

fs::path cache_folder() {
  const char* chosen = g_getenv("CUDAVISION_CACHE");
  return (chosen != nullptr && *chosen != '\0' ? chosen
                                               : fs::path(g_get_user_cache_dir()) / "cudavision") /
         "kernels";
}

bool make_private(const fs::path& folder) {
  std::error_code ignored;
  fs::create_directories(folder.parent_path(), ignored);
  mkdir(folder.c_str(), S_IRWXU);
  struct stat status{};
  return stat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid() && chmod(folder.c_str(), S_IRWXU) == 0;
}

// Each save of a file that is being edited adds an entry.
void remove_least_used(const fs::path& folder) {
  std::error_code ignored;
  std::vector<std::pair<fs::file_time_type, fs::path>> entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().extension() == kExtension) {
      entries.emplace_back(entry.last_write_time(ignored), entry.path());
    }
  }
  std::ranges::sort(entries, std::greater{});
  for (; entries.size() > kMostEntries; entries.pop_back()) {
    fs::remove(entries.back().second, ignored);
  }
}

}  // namespace

std::string identity_of(const fs::path& file) {
  std::error_code ignored;
  return std::format("{} {} {}", fs::canonical(file, ignored).string(),
                     fs::file_size(file, ignored),
                     fs::last_write_time(file, ignored).time_since_epoch().count());
}

CacheEntry::CacheEntry(const std::string& key)
    : path_(cache_folder() / (sha256(key) + kExtension)) {}

// It has the entry's name too, so that one kernel's code cannot pass for another's.
std::string CacheEntry::header_for(std::string_view code) const {
  return std::format("cudavision-kernel {} {} {}\n", kFormatVersion, path_.stem().string(),
                     sha256(code));
}

std::optional<std::string> CacheEntry::read() const {
  const Descriptor file(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat status{};
  if (file.number < 0 || fstat(file.number, &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0 ||
      status.st_size > kMostEntryBytes) {
    return std::nullopt;
  }
  std::string bytes(status.st_size, '\0');
  if (::read(file.number, bytes.data(), bytes.size()) != status.st_size) {
    return std::nullopt;
  }
  std::string code = bytes.substr(bytes.find('\n') + 1);
  if (!bytes.starts_with(header_for(code))) {
    return std::nullopt;
  }
  futimens(file.number, nullptr);  // it has been used
  return code;
}

void CacheEntry::write(const std::string& code) const {
  if (make_private(path_.parent_path())) {
    const std::string bytes = header_for(code) + code;
    unlink(path_.c_str());  // whose permissions the new file would otherwise get
    g_file_set_contents_full(path_.c_str(), bytes.data(), std::ssize(bytes),
                             G_FILE_SET_CONTENTS_CONSISTENT, S_IRUSR | S_IWUSR, nullptr);
    remove_least_used(path_.parent_path());
  }
}

}  // namespace cudavision::jit
