#include "common/stats.h"

#include <algorithm>
#include <array>

namespace cudavision {
namespace {

constexpr const char* kName = "cudavision-stats";
constexpr std::array<std::pair<const char*, guint64 Stats::*>, 4> kFields{
    {{"frames", &Stats::frames},
     {"drops", &Stats::drops},
     {"reconnects", &Stats::reconnects},
     {"latency", &Stats::latency}}};

GstStructure* filled(GstStructure* structure, const Stats& stats) {
  for (const auto& [name, member] : kFields) {
    gst_structure_set(structure, name, G_TYPE_UINT64, stats.*member, nullptr);
  }
  return structure;
}

}  // namespace

void StatsCounter::count_frame(GstClockTime latency) {
  constexpr guint64 kSmoothedFrames = 16;
  const std::scoped_lock lock(mutex_);
  const guint64 weight = std::min(++stats_.frames, kSmoothedFrames);
  stats_.latency = (stats_.latency * (weight - 1) + latency) / weight;
}

void StatsCounter::count_drop() {
  const std::scoped_lock lock(mutex_);
  ++stats_.drops;
}

void StatsCounter::count_reconnect() {
  const std::scoped_lock lock(mutex_);
  ++stats_.reconnects;
}

void StatsCounter::reset() {
  const std::scoped_lock lock(mutex_);
  stats_ = {};
}

Stats StatsCounter::read() const {
  const std::scoped_lock lock(mutex_);
  return stats_;
}

Property stats_property(std::function<Stats(GstElement*)> stats_of) {
  return {g_param_spec_boxed("stats", "stats", "Frames, drops, reconnects, and latency in ns",
                             GST_TYPE_STRUCTURE,
                             static_cast<GParamFlags>(G_PARAM_READABLE | G_PARAM_STATIC_STRINGS)),
          nullptr, [stats_of = std::move(stats_of)](const void* object, GValue* value) {
            const Stats stats = stats_of(GST_ELEMENT_CAST(const_cast<void*>(object)));
            g_value_take_boxed(value, filled(gst_structure_new_empty(kName), stats));
          }};
}

Stats stats_of_source(GstPad* sink) {
  const MiniRef<GstQuery> query(
      gst_query_new_custom(GST_QUERY_CUSTOM, gst_structure_new_empty(kName)));
  Stats stats;
  if (gst_pad_peer_query(sink, query.get())) {
    for (const auto& [name, member] : kFields) {
      gst_structure_get_uint64(gst_query_get_structure(query.get()), name, &(stats.*member));
    }
  }
  return stats;
}

bool answer_stats_query(GstQuery* query, const StatsCounter& counter) {
  const bool is_ours = GST_QUERY_TYPE(query) == GST_QUERY_CUSTOM &&
                       gst_query_get_structure(query) != nullptr &&
                       gst_structure_has_name(gst_query_get_structure(query), kName);
  if (is_ours) {
    filled(gst_query_writable_structure(query), counter.read());
  }
  return is_ours;
}

}  // namespace cudavision
