#include "report/line_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <csignal>
#include <format>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "common/errors.h"
#include "common/object.h"
#include "readers/regex.h"

namespace cudavision {
namespace {

constexpr std::chrono::milliseconds kPatience(100);

bool is_standard_output(const std::string& path) { return path.empty() || path == "-"; }

// What has a login in it may be an address that lacks its scheme.
std::string without_login(const std::string& path) { return Regex(":.*@").replace(path, ":***@"); }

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

// A write to a pipe with no reader raises SIGPIPE, which would kill the application. What that
// signal does is the application's choice, so it is held back only on this thread, and discarded.
class NoSigpipe : NoCopy {
 public:
  NoSigpipe() {
    sigemptyset(&sigpipe_);
    sigaddset(&sigpipe_, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe_, &earlier_mask_);
  }
  ~NoSigpipe() {
    const timespec no_wait{};
    sigtimedwait(&sigpipe_, nullptr, &no_wait);
    pthread_sigmask(SIG_SETMASK, &earlier_mask_, nullptr);
  }

 private:
  sigset_t sigpipe_{};
  sigset_t earlier_mask_{};
};

// Returns 0, or the error. A pipe that has any room takes PIPE_BUF bytes without blocking.
int write_all(int descriptor, std::string_view bytes, bool is_file,
              const std::function<bool()>& give_up) {
  const NoSigpipe guard;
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

std::string cannot_write(const std::string& name, int error) {
  return std::format("The report cannot be written to {}: {}.", name,
                     error == EPIPE   ? "its reader has closed it"
                     : error == ENXIO ? "it has no reader"
                                      : g_strerror(error));
}

}  // namespace

LineFile::LineFile(GstElement* element, const std::string& path)
    : element_(element),
      name_(is_standard_output(path) ? "the standard output"
                                     : std::format("\"{}\"", without_login(path))),
      path_(is_standard_output(path) ? "" : std::filesystem::absolute(path)),
      descriptor_(open_to_append(path)) {
  if (const int error = errno; descriptor_ < 0) {
    throw ResourceError(GST_RESOURCE_ERROR_OPEN_WRITE,
                        cannot_write(name_, error) + " Check `location`.");
  }
  log_decision(element, "destination: " + (path.empty() ? "-" : without_login(path)));
}

LineFile::~LineFile() { close(descriptor_); }

void LineFile::take(const Lines& lines) {
  const ObjectRef<GstPad> sink(gst_element_get_static_pad(element_, "sink"));
  const std::function<bool()> give_up = [&] { return !gst_pad_is_active(sink.get()); };
  follow_rotation();
  const Turn turn(descriptor_, give_up);
  if (!turn.has_come()) {
    return;
  }
  struct stat before{};
  const bool is_file = fstat(descriptor_, &before) == 0 && S_ISREG(before.st_mode);
  if (is_file) {
    lseek(descriptor_, 0, SEEK_END);  // after `>`, a file that was truncated would get a hole
  }
  // A power cut or an editor can leave the last line open.
  char last = '\n';
  const bool ends_in_mid_line = is_file && before.st_size > 0 &&
                                pread(descriptor_, &last, 1, before.st_size - 1) == 1 &&
                                last != '\n';
  const int error = ends_in_mid_line ? write_all(descriptor_, '\n' + lines.text, is_file, give_up)
                                     : write_all(descriptor_, lines.text, is_file, give_up);
  if (error == 0) {
    return;
  }
  if (is_file && ftruncate(descriptor_, before.st_size) == 0) {
    lseek(descriptor_, 0, SEEK_END);
  }
  const bool is_full = error == ENOSPC || error == EDQUOT || error == EFBIG;
  throw ResourceError(is_full ? GST_RESOURCE_ERROR_NO_SPACE_LEFT : GST_RESOURCE_ERROR_WRITE,
                      cannot_write(name_, error) +
                          (is_full ? " Free some space. The lines so far are whole." : ""));
}

void LineFile::follow_rotation() {
  struct stat own{};
  struct stat named{};
  if (path_.empty() || fstat(descriptor_, &own) != 0 || !S_ISREG(own.st_mode) ||
      (stat(path_.c_str(), &named) == 0 && named.st_dev == own.st_dev &&
       named.st_ino == own.st_ino)) {
    return;
  }
  if (const int fresh = open_to_append(path_); fresh >= 0) {
    close(std::exchange(descriptor_, fresh));
    has_warned_ = false;
    return;
  }
  const int error = errno;
  if (own.st_nlink == 0) {
    throw ResourceError(GST_RESOURCE_ERROR_OPEN_WRITE,
                        cannot_write(name_, error) + " It was deleted, and cannot be made again.");
  }
  // Often only logrotate may make the new file, and is about to.
  if (!std::exchange(has_warned_, true)) {
    post_warning(element_, cannot_write(name_, error) +
                               " Until it can, the lines go to the file that had that name.");
  }
}

}  // namespace cudavision
