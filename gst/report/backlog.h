// The lines that wait for a receiver, in their order and within a bound.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "report/destination.h"

namespace cudavision {

struct LineCount {
  std::size_t all = 0;
  std::size_t news = 0;

  LineCount& operator+=(const LineCount& more) {
    all += more.all;
    news += more.news;
    return *this;
  }
};

// Lines that have left the Backlog, without their line breaks.
struct Parcel {
  std::vector<std::string> lines;
  std::vector<bool> is_news;
  std::size_t news = 0;

  [[nodiscard]] LineCount count() const { return {lines.size(), news}; }
  LineCount remove(std::size_t first);
};

class Backlog {
 public:
  explicit Backlog(std::size_t most_bytes) : most_bytes_(most_bytes) {}

  // Returns what it dropped to make room: the oldest routine lines, and only then the oldest news.
  LineCount add(const Lines& lines);
  // The oldest lines, as many as one attempt should carry.
  Parcel take();

  [[nodiscard]] LineCount count() const { return {routine_.size() + news_.size(), news_.size()}; }

 private:
  struct Entry {
    std::uint64_t number;
    std::string line;
  };

  void append(std::deque<Entry>& queue, std::string_view text);
  std::string pop(std::deque<Entry>& queue);

  std::size_t most_bytes_;
  std::size_t bytes_ = 0;
  std::uint64_t added_ = 0;
  std::deque<Entry> routine_;
  std::deque<Entry> news_;
};

}  // namespace cudavision
