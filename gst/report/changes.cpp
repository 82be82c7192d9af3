#include "report/changes.h"

#include <algorithm>
#include <cmath>

namespace cudavision {
namespace {

// How well a finding continues what is followed, or 0 if it cannot. A track continues only itself.
// Otherwise best is the same label in the same place, then another label in that place, and then
// the same label anywhere, as things move.
double likeness(const Followed& known, const Finding& seen) {
  if (known.latest.track || seen.track) {
    return known.latest.track == seen.track ? 4 : 0;
  }
  constexpr Box kWholeFrame{-2, -2, -1, -1};  // any box will do that is only like itself
  constexpr double kLeastOverlap = 0.3;
  const Box from = known.latest.box.value_or(kWholeFrame);
  const Box to = seen.box.value_or(kWholeFrame);
  const bool has_same_label = seen.label == known.latest.label || seen.label == known.reported;
  if (const double overlap = overlap_of(from, to); overlap >= kLeastOverlap) {
    return (has_same_label ? 2 : 1) + overlap;
  }
  return has_same_label ? 1 / (1 + std::hypot(to.left - from.left, to.top - from.top)) : 0;
}

// Hands each finding of a frame out once.
class Unclaimed {
 public:
  struct Match {
    double likeness = 0;
    std::optional<std::size_t> index;
  };

  explicit Unclaimed(const std::vector<Finding>& all) : all_(all), is_claimed_(all.size()) {}

  [[nodiscard]] Match best_for(const Followed& known) const {
    Match best;
    for (std::size_t index = 0; index < all_.size(); ++index) {
      if (const double value = has(index) ? likeness(known, all_[index]) : 0;
          value > best.likeness) {
        best = {value, index};
      }
    }
    return best;
  }

  [[nodiscard]] bool has(std::size_t index) const { return !is_claimed_[index]; }
  void claim(std::size_t index) { is_claimed_[index] = true; }

 private:
  const std::vector<Finding>& all_;
  std::vector<bool> is_claimed_;
};

void follow(std::vector<Followed>& followed, const std::vector<Finding>& findings,
            const std::set<TrackId>& lost, GstClockTime time) {
  Unclaimed unclaimed(findings);
  // The surest choose first, so that a box that has gone does not take its neighbour's place.
  std::multimap<double, Followed*, std::greater<>> turns;
  for (Followed& known : followed) {
    known.is_lost = known.latest.track && lost.contains(*known.latest.track);
    if (!known.is_lost) {
      turns.emplace(unclaimed.best_for(known).likeness, &known);
    }
  }
  for (const auto& [sureness, known] : turns) {
    const std::optional<std::size_t> index = unclaimed.best_for(*known).index;
    const bool is_as_before = index.has_value() == known->index.has_value() &&
                              (!index || findings[*index].label == known->latest.label);
    known->since = is_as_before ? std::min(known->since, time) : time;
    known->index = index;
    if (index) {
      unclaimed.claim(*index);
      known->latest = findings[*index];
    }
  }
  for (std::size_t index = 0; index < findings.size(); ++index) {
    if (unclaimed.has(index)) {
      followed.push_back({findings[index], index, time});
    }
  }
}

}  // namespace

std::vector<Change> ChangeDetector::add(const Source& source, const std::vector<Finding>& findings,
                                        const std::set<TrackId>& lost, GstClockTime time,
                                        GstClockTime least_duration) {
  std::vector<Followed>& followed = followed_[source];
  follow(followed, findings, lost, time);

  std::vector<Change> changes;
  bool has_tracks = false;
  for (auto& [latest, index, since, reported, is_lost] : followed) {
    has_tracks |= latest.track.has_value();
    const auto label = index ? std::optional(latest.label) : std::nullopt;
    if (!is_lost && label != reported && time - since >= least_duration) {
      Change& change = changes.emplace_back(index, std::nullopt, since);
      if (reported) {
        change.before = {*reported, latest.box, latest.box_label, latest.track};
      }
      reported = label;
    }
  }
  std::erase_if(followed, [](const Followed& known) { return !known.index && !known.reported; });

  if (followed.empty() && !changes.empty() && !has_tracks) {
    Change last = std::ranges::max(changes, {}, &Change::since);
    last.before = changes.size() == 1 && last.before ? std::optional(Finding{last.before->label})
                                                     : std::nullopt;
    return {last};
  }
  return changes;
}

void ChangeDetector::break_time() {
  for (auto& [source, followed] : followed_) {
    for (Followed& known : followed) {
      known.since = GST_CLOCK_TIME_NONE;  // later than any time
    }
  }
}

}  // namespace cudavision
