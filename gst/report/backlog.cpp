#include "report/backlog.h"

#include <algorithm>

namespace cudavision {
namespace {

constexpr std::size_t kMostParcelLines = 1000;
constexpr std::size_t kMostParcelBytes = 512 << 10;  // web servers often take 1 MB at most

}  // namespace

LineCount Parcel::remove(std::size_t first) {
  const auto end = static_cast<std::ptrdiff_t>(first);
  const auto removed =
      static_cast<std::size_t>(std::count(is_news.begin(), is_news.begin() + end, true));
  lines.erase(lines.begin(), lines.begin() + end);
  is_news.erase(is_news.begin(), is_news.begin() + end);
  news -= removed;
  return {first, removed};
}

LineCount Backlog::add(const Lines& lines) {
  const std::string_view text = lines.text;
  append(routine_, text.substr(0, lines.routine_bytes));
  append(news_, text.substr(lines.routine_bytes));
  LineCount dropped;
  while (bytes_ > most_bytes_) {
    dropped += {1, routine_.empty() ? 1U : 0U};
    pop(routine_.empty() ? news_ : routine_);
  }
  return dropped;
}

Parcel Backlog::take() {
  Parcel parcel;
  std::size_t bytes = 0;
  while (count().all > 0 && parcel.lines.size() < kMostParcelLines && bytes < kMostParcelBytes) {
    const bool is_news =
        routine_.empty() || (!news_.empty() && news_.front().number < routine_.front().number);
    parcel.is_news.push_back(is_news);
    parcel.news += is_news ? 1 : 0;
    bytes += parcel.lines.emplace_back(pop(is_news ? news_ : routine_)).size();
  }
  return parcel;
}

void Backlog::append(std::deque<Entry>& queue, std::string_view text) {
  while (!text.empty()) {
    const std::size_t length = text.find('\n');
    queue.push_back({added_++, std::string(text.substr(0, length))});
    bytes_ += length;
    text.remove_prefix(length + 1);
  }
}

std::string Backlog::pop(std::deque<Entry>& queue) {
  std::string line = std::move(queue.front().line);
  queue.pop_front();
  bytes_ -= line.size();
  return line;
}

}  // namespace cudavision
