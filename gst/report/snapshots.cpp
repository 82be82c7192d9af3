#include "report/snapshots.h"

#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <format>
#include <utility>

#include "common/object.h"

namespace cudavision {
namespace {

// The letters and digits of any script, with a dash for each run of other characters.
std::string as_part_of_name(std::string_view text) {
  constexpr std::size_t kMostBytes = 48;  // a file's name has 255
  const OwnedString valid = valid_utf8(std::string(text));
  std::string part;
  for (const char* at = valid.get(); *at != '\0' && part.size() < kMostBytes;
       at = g_utf8_next_char(at)) {
    if (const gunichar letter = g_utf8_get_char(at);
        g_unichar_isalnum(letter) || g_unichar_ismark(letter)) {
      part.append(at, static_cast<const char*>(g_utf8_next_char(at)));
    } else if (!part.empty() && !part.ends_with('-')) {
      part += '-';
    }
  }
  return part.ends_with('-') ? part.substr(0, part.size() - 1) : part;
}

// The time comes first, so that a listing is in order.
std::string stem_for(const Snapshots::Subject& subject) {
  const auto now = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
  return std::format("{:%Y%m%dT%H%M%S}Z_{}_{}_{}_{}", now, as_part_of_name(subject.stream_id),
                     as_part_of_name(subject.zone), as_part_of_name(subject.event),
                     subject.track_id);
}

std::string cannot_write_in(const std::filesystem::path& folder, int error) {
  return std::format("Snapshots cannot be written in \"{}\": {}.", folder.string(),
                     g_strerror(error));
}

}  // namespace

Snapshots::Snapshots(GstElement* element, const std::string& folder)
    : element_(element), folder_(std::filesystem::absolute(folder)), encoder_(element) {
  try {
    std::filesystem::remove(write_new_file(".trial"));
  } catch (const std::runtime_error& error) {
    throw ResourceError(GST_RESOURCE_ERROR_OPEN_WRITE,
                        std::string(error.what()) + " Check `snapshots`.");
  }
  log_decision(element, "snapshots: " + folder_.string());
}

void Snapshots::set_frame(GstBuffer* buffer, GstCaps* caps) {
  frame_ = share_mini_object(buffer);
  caps_ = caps != nullptr ? share_mini_object(caps) : nullptr;
  jpeg_.clear();
}

std::optional<std::string> Snapshots::save(const Subject& subject) {
  if (!frame_) {
    return std::nullopt;
  }
  try {
    if (jpeg_.empty()) {
      jpeg_ = encoder_.encode(frame_.get(), caps_.get());
    }
    std::string path = write_new_file(stem_for(subject));
    is_failing_ = false;
    return path;
  } catch (const std::exception& error) {
    if (!std::exchange(is_failing_, true)) {
      post_warning(element_,
                   std::string(error.what()) + " While that lasts, events have no snapshot.");
    }
    return std::nullopt;
  }
}

// Other streams and processes write here too, so only an exclusive open can tell a free name.
std::filesystem::path Snapshots::write_new_file(const std::string& stem) const {
  if (g_mkdir_with_parents(folder_.c_str(), 0777) != 0) {  // someone may have cleared it away
    throw std::runtime_error(cannot_write_in(folder_, errno));
  }
  for (int copy = 1;; ++copy) {
    const std::filesystem::path path =
        folder_ / (copy == 1 ? stem + ".jpg" : std::format("{}_{}.jpg", stem, copy));
    std::FILE* file = std::fopen(path.c_str(), "wbxe");
    if (file == nullptr && errno == EEXIST) {
      continue;
    }
    if (file == nullptr) {
      throw std::runtime_error(cannot_write_in(folder_, errno));
    }
    const bool is_written = std::fwrite(jpeg_.data(), 1, jpeg_.size(), file) == jpeg_.size();
    if (std::fclose(file) == 0 && is_written) {
      return path;
    }
    const int error = errno;
    unlink(path.c_str());
    throw std::runtime_error(cannot_write_in(folder_, error));
  }
}

}  // namespace cudavision
