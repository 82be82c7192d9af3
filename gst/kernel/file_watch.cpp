#include "kernel/file_watch.h"

#include "common/sleep.h"

namespace cudavision {
namespace {

constexpr std::chrono::milliseconds kBetweenLooks{100};

FileWatch::Content look_at(const UserFile& file, std::size_t max_bytes) {
  try {
    return {file.read(max_bytes)};
  } catch (const std::exception& error) {
    return {.problem = error.what()};
  }
}

}  // namespace

FileWatch::FileWatch(UserFile file, std::size_t max_bytes, std::string known,
                     std::function<void(const Content&)> on_change)
    : thread_([file = std::move(file), max_bytes, told = Content{std::move(known)},
               on_change = std::move(on_change)](const std::stop_token& stop) mutable {
        for (Content previous = told; sleep_for(kBetweenLooks, stop);) {
          // In the middle of a save, a file may be missing or half written, so two looks must
          // agree.
          const Content content = look_at(file, max_bytes);
          if (content == previous && content != told) {
            on_change(told = content);
          }
          previous = content;
        }
      }) {}

}  // namespace cudavision
