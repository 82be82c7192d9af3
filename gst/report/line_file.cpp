#include "report/line_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <format>
#include <map>
#include <mutex>
#include <thread>

#include "common/errors.h"

namespace cudavision {
namespace {

constexpr std::chrono::milliseconds kPatience(100);

bool is_standard_output(const std::string& path) { return path.empty() || path == "-"; }

// A regular file is opened for reading too, to see how it ends. A pipe must not be.
int open_to_append(const std::string& path) {
  if (is_standard_output(path)) {
    return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
  }
  struct stat status{};
  const bool is_special = stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
  return open(path.c_str(),
              (is_special ? O_WRONLY | O_NONBLOCK : O_RDWR) | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
}

// Our threads take turns by a mutex, since they can share a descriptor's lock, and processes by
// that.
class Turn : NoCopy {
 public:
  Turn(int descriptor, const std::function<bool()>& give_up)
      : descriptor_(descriptor), lock_(mutex_for(descriptor), std::defer_lock) {
    while (!lock_.try_lock_for(kPatience) && !give_up()) {
    }
    while (lock_ && flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
      if (give_up()) {
        lock_.unlock();
      }
    }
  }
  ~Turn() {
    if (lock_) {
      flock(descriptor_, LOCK_UN);
    }
  }

  [[nodiscard]] bool has_come() const { return lock_.owns_lock(); }

 private:
  // One for each file, so that a stalled pipe holds up only its own writers.
  static std::timed_mutex& mutex_for(int descriptor) {
    static std::mutex guard;
    static auto& mutexes = *new std::map<std::pair<dev_t, ino_t>, std::timed_mutex>;
    struct stat status{};
    fstat(descriptor, &status);
    const std::scoped_lock lock(guard);
    return mutexes[{status.st_dev, status.st_ino}];
  }

  int descriptor_;
  std::unique_lock<std::timed_mutex> lock_;
};

// Returns 0, or the error. A pipe that has any room takes PIPE_BUF bytes without blocking.
int write_all(int descriptor, std::string_view bytes, bool is_file,
              const std::function<bool()>& give_up) {
  while (!bytes.empty()) {
    if (pollfd room{descriptor, POLLOUT}; !is_file && poll(&room, 1, kPatience.count()) <= 0) {
      bytes = give_up() ? "" : bytes;
      continue;
    }
    const ssize_t written =
        write(descriptor, bytes.data(),
              is_file ? bytes.size() : std::min<std::size_t>(bytes.size(), PIPE_BUF));
    if (written < 0 && errno != EINTR && errno != EAGAIN) {
      return errno;
    }
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return 0;
}

}  // namespace

LineFile::LineFile(const std::string& path)
    : name_(is_standard_output(path) ? "the standard output" : std::format("\"{}\"", path)),
      descriptor_(open_to_append(path)) {
  if (const int error = errno; descriptor_ < 0) {
    throw ResourceError(GST_RESOURCE_ERROR_OPEN_WRITE,
                        std::format("The report cannot be written to {}: {}. Check `location`.",
                                    name_, g_strerror(error)));
  }
}

LineFile::~LineFile() { close(descriptor_); }

void LineFile::append(std::string_view lines, const std::function<bool()>& give_up) const {
  const Turn turn(descriptor_, give_up);
  if (!turn.has_come()) {
    return;
  }
  struct stat before{};
  const bool is_file = fstat(descriptor_, &before) == 0 && S_ISREG(before.st_mode);
  // A power cut or an editor can leave the last line open.
  char last = '\n';
  const bool ends_in_mid_line = is_file && before.st_size > 0 &&
                                pread(descriptor_, &last, 1, before.st_size - 1) == 1 &&
                                last != '\n';
  const int error = write_all(descriptor_, ends_in_mid_line ? '\n' + std::string(lines) : lines,
                              is_file, give_up);
  if (error == 0) {
    return;
  }
  if (is_file && ftruncate(descriptor_, before.st_size) == 0) {
    lseek(descriptor_, 0, SEEK_END);
  }
  const bool is_full = error == ENOSPC || error == EDQUOT || error == EFBIG;
  throw ResourceError(
      is_full ? GST_RESOURCE_ERROR_NO_SPACE_LEFT : GST_RESOURCE_ERROR_WRITE,
      std::format("The report cannot be written to {}: {}.{}", name_, g_strerror(error),
                  is_full ? " Free some space. The lines so far are whole." : ""));
}

}  // namespace cudavision
