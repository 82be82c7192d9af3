// The `stats` property of cudaurisrc and cudaclassify.
#pragma once

#include <mutex>

#include "common/handles.h"
#include "common/property.h"

namespace cudavision {

struct Stats {
  guint64 frames = 0;
  guint64 drops = 0;
  guint64 reconnects = 0;
  GstClockTime latency = 0;
};

// Any thread may count and read.
class StatsCounter {
 public:
  void count_frame(GstClockTime latency);
  void count_drop();
  void count_reconnect();
  void reset();
  [[nodiscard]] Stats read() const;

 private:
  mutable std::mutex mutex_;
  Stats stats_;
};

Property stats_property(std::function<Stats(GstElement*)> stats_of);

// Of the cudaurisrc upstream of a sink pad, or zeros if there is none.
Stats stats_of_source(GstPad* sink);
// Returns false if the query is not that one.
bool answer_stats_query(GstQuery* query, const StatsCounter& counter);

}  // namespace cudavision
